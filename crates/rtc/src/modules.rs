//! The modules that are loaded on one device.

use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::sync::{Arc, Mutex, PoisonError};

use molkern_core::{Error, Result};

use crate::Compiled;
use crate::cache::Cache;

/// Compiles and loads each source once. `Module` is the vendor's handle, which is kept as long as this is.
pub struct Modules<Module> {
    cache: Cache,
    /// By key.
    loaded: Mutex<HashMap<String, Arc<Module>>>,
}

impl<Module> Default for Modules<Module> {
    fn default() -> Self {
        Self { cache: Cache::for_user(), loaded: Mutex::default() }
    }
}

impl<Module> Modules<Module> {
    /// Finds kernels by name. `key` is everything that `compile`'s image depends on.
    ///
    /// `load` is given only a whole image, fresh from `compile` or checked against its hash on disk.
    pub fn kernels<Kernel>(
        &self,
        key: String,
        names: &[&str],
        compile: impl FnOnce() -> Result<Compiled>,
        load: impl FnOnce(Vec<u8>) -> Result<Module>,
        find: impl Fn(&Module, &CStr) -> Result<Kernel>,
    ) -> Result<Vec<Kernel>> {
        // The lock is not held while compiling, so that threads can plan at the same time.
        let loaded = || self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        let known = loaded().get(&key).cloned();
        let module = match known {
            Some(module) => module,
            None => {
                let module = Arc::new(load(self.cache.get_or_make(&key, || Ok(compile()?.image))?)?);
                loaded().entry(key).or_insert(module).clone()
            }
        };
        let c_string = |name: &str| CString::new(name).map_err(|error| Error::device(error.to_string()));
        names.iter().map(|name| find(&module, &c_string(name)?)).collect()
    }
}

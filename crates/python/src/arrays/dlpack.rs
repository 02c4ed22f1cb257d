//! DLPack's capsules, in the form without a version, which every library reads and writes.

use std::ffi::{CStr, c_void};
use std::fmt;

use pyo3::exceptions::PyTypeError;
use pyo3::ffi;
use pyo3::prelude::*;

use super::{Description, Element};
use crate::errors::Result;

/// A consumer that takes a capsule's tensor over renames it.
const NAME: &CStr = c"dltensor";

/// `DLDevice`.
#[repr(C)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Place {
    pub kind: i32,
    pub index: i32,
}

impl Place {
    pub const HOST: Self = Self { kind: 1, index: 0 };
    const VENDORS: [(i32, &str); 2] = [(2, "cuda"), (10, "hip")];

    /// Takes the name of an open device.
    pub fn named(name: &str) -> Self {
        let parse = |(vendor, index): (&str, &str)| {
            Some(Self { kind: Self::VENDORS.iter().find(|known| known.1 == vendor)?.0, index: index.parse().ok()? })
        };
        name.split_once(':').and_then(parse).unwrap_or(Self::HOST)
    }

    /// Pinned memory is the host's, and managed memory is its GPU's.
    fn plain(self) -> Self {
        match self.kind {
            1 | 3 | 11 => Self::HOST,
            13 => Self { kind: 2, ..self },
            _ => self,
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Self::VENDORS.iter().find(|known| known.0 == self.kind) {
            Some((_, vendor)) => write!(formatter, "{vendor}:{}", self.index),
            None if *self == Self::HOST => write!(formatter, "cpu"),
            None => write!(formatter, "a device of DLPack's type {}", self.kind),
        }
    }
}

/// NumPy's letter for each of DLPack's first type codes.
const KINDS: [u8; 3] = *b"iuf";

/// `DLManagedTensor`, with its `DLTensor` spelled out.
#[repr(C)]
struct Tensor {
    data: *mut c_void,
    place: Place,
    dimensions: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    /// In elements. Null means rows with nothing between them.
    strides: *const i64,
    byte_offset: u64,
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Tensor)>,
}

fn row_strides(shape: &[usize]) -> Vec<isize> {
    (1..=shape.len()).map(|axis| shape[axis..].iter().product::<usize>() as isize).collect()
}

/// It only borrows the tensor, which the capsule frees as one that nobody took.
pub fn describe(capsule: &Bound<'_, PyAny>) -> Result<Description> {
    // SAFETY: it takes any object.
    if unsafe { ffi::PyCapsule_IsValid(capsule.as_ptr(), NAME.as_ptr()) } == 0 {
        return Err(PyTypeError::new_err("expected a NumPy array or an unused DLPack capsule").into());
    }
    // SAFETY: a capsule of this name holds a live tensor, whose shape and strides have one value for each dimension.
    let (tensor, shape, strides) = unsafe {
        let tensor = &*ffi::PyCapsule_GetPointer(capsule.as_ptr(), NAME.as_ptr()).cast::<Tensor>();
        let values = |first: *const i64| (0..tensor.dimensions as isize).map(move |axis| *first.offset(axis));
        let shape: Vec<_> = values(tensor.shape).map(|size| size as usize).collect();
        let strides = (!tensor.strides.is_null()).then(|| values(tensor.strides).map(|step| step as isize).collect());
        (tensor, shape, strides)
    };
    let kind = KINDS.get(usize::from(tensor.code)).filter(|_| tensor.lanes == 1);
    Ok(Description {
        address: tensor.data.expose_provenance() + tensor.byte_offset as usize,
        element: kind.and_then(|&kind| Element::of(kind, usize::from(tensor.bits / 8))),
        strides: strides.unwrap_or_else(|| row_strides(&shape)),
        shape,
        place: tensor.place.plain(),
        is_writable: true,
    })
}

/// A tensor, and what it points to.
#[repr(C)]
struct Export {
    tensor: Tensor,
    sizes: Vec<i64>,
    _memory: Box<dyn Send>,
}

/// A consumer may call it on any thread, and without the GIL.
unsafe extern "C" fn delete(tensor: *mut Tensor) {
    // SAFETY: the tensor is the first field of an export from `capsule`, and is deleted once.
    drop(unsafe { Box::from_raw(tensor.cast::<Export>()) });
}

unsafe extern "C" fn delete_unless_taken(capsule: *mut ffi::PyObject) {
    // SAFETY: while the capsule has its first name, the tensor is its own.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, NAME.as_ptr()) != 0 {
            delete(ffi::PyCapsule_GetPointer(capsule, NAME.as_ptr()).cast());
        }
    }
}

/// Describes a contiguous array, which lives as long as `memory`.
pub fn capsule<'py>(
    py: Python<'py>,
    (place, address): (Place, usize),
    element: Element,
    shape: &[usize],
    memory: Box<dyn Send>,
) -> PyResult<Bound<'py, PyAny>> {
    let strides = row_strides(shape).into_iter().map(|stride| stride as i64);
    let sizes: Vec<i64> = shape.iter().map(|&size| size as i64).chain(strides).collect();
    let tensor = Tensor {
        data: std::ptr::with_exposed_provenance_mut(address),
        place,
        dimensions: shape.len() as i32,
        code: match element {
            Element::I32 | Element::I64 => 0,
            Element::U8 => 1,
            Element::F32 | Element::F64 => 2,
        },
        bits: 8 * element.size() as u8,
        lanes: 1,
        shape: sizes.as_ptr(),
        strides: sizes[shape.len()..].as_ptr(),
        byte_offset: 0,
        context: std::ptr::null_mut(),
        deleter: Some(delete),
    };
    let export = Box::into_raw(Box::new(Export { tensor, sizes, _memory: memory }));
    // SAFETY: the capsule owns the export from here on, unless it could not be made.
    unsafe {
        let capsule = ffi::PyCapsule_New(export.cast(), NAME.as_ptr(), Some(delete_unless_taken));
        Bound::from_owned_ptr_or_err(py, capsule).inspect_err(|_| delete(export.cast()))
    }
}

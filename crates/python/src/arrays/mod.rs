//! The caller's arrays: NumPy's, and any other library's through DLPack.
#![allow(unsafe_code, reason = "this module is the layer over memory that Python's libraries own")]

mod buffer;
mod delivery;
mod dlpack;

use std::borrow::Cow;
use std::ffi::c_void;
use std::ops::Range;
use std::ptr::with_exposed_provenance_mut;

use molkern::{DeviceVectors, DeviceVectorsMut, Stream};
use molkern_core::check_atom_count;
use molkern_core::vector::Vector;
use molkern_cpu::filled;
use numpy::npyffi::NPY_ARRAY_WRITEABLE;
use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use crate::arguments::shape_text;
use crate::errors::{Result, invalid};
pub use buffer::{Buffer, Store};
pub use delivery::{Delivery, Source};
pub use dlpack::Place;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Element {
    U8,
    I32,
    I64,
    F32,
    F64,
}

impl Element {
    const NAMES: [(Self, &str); 5] = [
        (Self::U8, "uint8"),
        (Self::I32, "int32"),
        (Self::I64, "int64"),
        (Self::F32, "float32"),
        (Self::F64, "float64"),
    ];

    fn named(name: &str) -> Option<Self> {
        Self::NAMES.iter().find(|known| known.1 == name).map(|known| known.0)
    }

    /// `kind` is NumPy's letter.
    fn of(kind: u8, size: usize) -> Option<Self> {
        Self::NAMES
            .iter()
            .find(|(element, name)| name.as_bytes()[0] == kind && element.size() == size)
            .map(|known| known.0)
    }

    fn size(self) -> usize {
        match self {
            Self::U8 => 1,
            Self::I32 | Self::F32 => 4,
            Self::I64 | Self::F64 => 8,
        }
    }
}

/// The stream of the caller's library. Without one, its arrays are ready on the null stream, and a call must wait.
#[derive(Clone, Copy)]
pub struct Order {
    pub stream: Stream,
    pub must_wait: bool,
}

impl Order {
    pub fn new(stream: Option<usize>) -> Self {
        // SAFETY: the package passes only the current stream of the array's library on the array's device, and has
        // checked that it is not capturing.
        let raw = |stream| unsafe { Stream::from_raw(with_exposed_provenance_mut::<c_void>(stream)) };
        Self { stream: stream.map_or(Stream::DEFAULT, raw), must_wait: stream.is_none() }
    }
}

/// What NumPy and DLPack both tell of an array. Strides count elements.
struct Description {
    address: usize,
    element: Option<Element>,
    shape: Vec<usize>,
    strides: Vec<isize>,
    place: Place,
    is_writable: bool,
}

fn describe_numpy(array: &Bound<'_, PyUntypedArray>) -> Description {
    let dtype = array.dtype();
    let (size, is_native) = (dtype.itemsize().max(1) as isize, dtype.is_native_byteorder() != Some(false));
    let is_plain = is_native && array.strides().iter().all(|stride| stride % size == 0);
    // SAFETY: the object is a NumPy array, and is alive.
    let (data, flags) = unsafe { ((*array.as_array_ptr()).fields.data, (*array.as_array_ptr()).fields.flags) };
    Description {
        address: data.expose_provenance(),
        element: Element::of(dtype.kind(), dtype.itemsize()).filter(|_| is_plain),
        shape: array.shape().to_vec(),
        strides: array.strides().iter().map(|stride| stride / size).collect(),
        place: Place::HOST,
        is_writable: flags & NPY_ARRAY_WRITEABLE != 0,
    }
}

/// An array that lives at least as long as this. As with any extension, other threads must leave it alone meanwhile.
pub struct Array {
    /// For errors.
    pub name: &'static str,
    pub place: Place,
    address: usize,
    element: Element,
    shape: Vec<usize>,
    strides: Vec<isize>,
    is_writable: bool,
    _owner: Py<PyAny>,
}

impl Array {
    /// Takes a NumPy array or a DLPack capsule.
    pub fn new(name: &'static str, object: &Bound<'_, PyAny>) -> Result<Self> {
        let Description { address, element, shape, strides, place, is_writable } = match object.cast() {
            Ok(array) => describe_numpy(array),
            Err(_) => dlpack::describe(object)?,
        };
        let unusable =
            || PyTypeError::new_err(format!("invalid {name}: the elements must be aligned float32 or float64"));
        let element = element.filter(|element| address.is_multiple_of(element.size())).ok_or_else(unusable)?;
        Ok(Self { name, place, address, element, shape, strides, is_writable, _owner: object.clone().unbind() })
    }

    fn reals(name: &'static str, object: &Bound<'_, PyAny>) -> Result<Self> {
        let array = Self::new(name, object)?;
        if !matches!(array.element, Element::F32 | Element::F64) {
            return Err(PyTypeError::new_err(format!("invalid {name}: the elements must be float32 or float64")).into());
        }
        Ok(array)
    }

    /// One float to each atom. It is read as vectors whose three components are that float.
    pub fn charges(object: &Bound<'_, PyAny>) -> Result<Self> {
        let array = Self::reals("charges", object)?;
        match array.shape[..] {
            [atoms] => Ok(Self { shape: vec![atoms, 3], strides: vec![array.strides[0], 0], ..array }),
            _ => Err(invalid("charges", format!("the shape is {}, but must be (atoms,)", shape_text(&array.shape)))),
        }
    }

    /// The values of an array from [`Self::charges`] on the host.
    pub fn values(&self) -> Result<Vec<f64>> {
        self.check_host()?;
        // SAFETY: the array is on the host, and has these atoms.
        Ok((0..self.atoms()).map(|atom| unsafe { self.read(atom, 0) }).collect())
    }

    /// One vector of floats to each atom.
    pub fn vectors(name: &'static str, object: &Bound<'_, PyAny>) -> Result<Self> {
        let array = Self::reals(name, object)?;
        match array.shape[..] {
            [atoms, 3] => check_atom_count(atoms).map(|_| array).map_err(Into::into),
            _ => Err(invalid(name, format!("the shape is {}, but must be (atoms, 3)", shape_text(&array.shape)))),
        }
    }

    /// The same, to write a vector to each of the atoms of `like`, on its device.
    pub fn vectors_like(name: &'static str, object: &Bound<'_, PyAny>, like: &Self) -> Result<Self> {
        let array = Self::vectors(name, object)?;
        let reason = if array.place != like.place {
            format!("the array is on {}, but the {} are on {}", array.place, like.name, like.place)
        } else if array.atoms() != like.atoms() {
            format!("the array has {} rows, but the {} have {}", array.atoms(), like.name, like.atoms())
        } else if !array.is_writable {
            "the array is read-only".into()
        } else {
            // It refuses elements that overlap.
            array.with_positive_strides().layout().check(name)?;
            return Ok(array);
        };
        Err(invalid(name, reason))
    }

    pub fn atoms(&self) -> usize {
        self.shape[0]
    }

    pub fn is_on_host(&self) -> bool {
        self.place == Place::HOST
    }

    fn len(&self) -> usize {
        self.shape.iter().product()
    }

    fn is_contiguous(&self) -> bool {
        let mut axes = self.shape.iter().zip(&self.strides).rev();
        let follows = |span: usize, (&size, &stride): (&usize, &isize)| {
            (size == 1 || stride == span as isize).then_some(span * size)
        };
        self.len() == 0 || axes.try_fold(1, follows).is_some()
    }

    /// Its bytes, if it is rows of f64 on the host with nothing between them.
    fn plain_rows(&self) -> Option<Range<usize>> {
        let is_plain = self.is_on_host() && self.element == Element::F64 && self.len() > 0 && self.is_contiguous();
        is_plain.then(|| self.address..self.address + 8 * self.len())
    }

    fn at<T>(&self, atom: usize, axis: usize) -> *mut T {
        let offset = atom as isize * self.strides[0] + axis as isize * self.strides[1];
        with_exposed_provenance_mut::<T>(self.address).wrapping_offset(offset)
    }

    /// # Safety
    ///
    /// It must be an element of an array of floats on the host.
    unsafe fn read(&self, atom: usize, axis: usize) -> f64 {
        // SAFETY: the caller's promise. The elements are aligned.
        unsafe {
            if self.element == Element::F64 { *self.at(atom, axis) } else { f64::from(*self.at::<f32>(atom, axis)) }
        }
    }

    fn check_host(&self) -> Result<()> {
        let elsewhere = || invalid(self.name, format!("the array is on {}, but must be on the host", self.place));
        self.is_on_host().then_some(()).ok_or_else(elsewhere)
    }

    /// The vectors of an array on the host.
    pub fn rows(&self) -> Result<Cow<'_, [Vector]>> {
        self.check_host()?;
        if self.plain_rows().is_some() {
            // SAFETY: these are the array's elements, which are aligned.
            return Ok(unsafe { std::slice::from_raw_parts(self.at(0, 0), self.atoms()) }.into());
        }
        let mut rows = filled(self.atoms(), [0.0; 3], self.name)?;
        for (atom, row) in rows.iter_mut().enumerate() {
            // SAFETY: the array is on the host, and has this atom.
            *row = [0, 1, 2].map(|axis| unsafe { self.read(atom, axis) });
        }
        Ok(rows.into())
    }

    /// Has `fill` overwrite an array from [`Self::vectors_like`] on the host. It may read `input` meanwhile.
    pub fn fill_rows<T>(&mut self, input: &Self, fill: impl FnOnce(&mut [Vector]) -> Result<T>) -> Result<T> {
        self.check_host()?;
        let lent = input.plain_rows().unwrap_or_default();
        if self.plain_rows().is_some_and(|own| own.end <= lent.start || lent.end <= own.start) {
            // SAFETY: these are the array's elements, and no slice of the input covers them.
            return fill(unsafe { std::slice::from_raw_parts_mut(self.at(0, 0), self.atoms()) });
        }
        let mut rows = filled(self.atoms(), [0.0; 3], self.name)?;
        let value = fill(&mut rows)?;
        for (atom, axis) in (0..rows.len()).flat_map(|atom| [0, 1, 2].map(|axis| (atom, axis))) {
            // SAFETY: it is one of the array's elements, and `fill` is done with the input.
            unsafe {
                match self.element {
                    Element::F64 => *self.at(atom, axis) = rows[atom][axis],
                    _ => *self.at(atom, axis) = rows[atom][axis] as f32,
                }
            }
        }
        Ok(value)
    }

    /// The vectors of an array on a GPU.
    pub fn on_device(&self) -> Result<DeviceVectorsMut> {
        if self.atoms() > 0 && (self.strides[1] < 0 || (self.strides[0] < 0 && self.atoms() > 1)) {
            return Err(invalid(self.name, "on a GPU, the array's strides cannot be negative"));
        }
        Ok(self.with_positive_strides())
    }

    /// The same, to read.
    pub fn readable_on_device(&self) -> Result<DeviceVectors> {
        self.on_device().map(|vectors| vectors.layout())
    }

    fn with_positive_strides(&self) -> DeviceVectorsMut {
        let strides = [0, 1].map(|axis| self.strides[axis].unsigned_abs());
        // SAFETY: the array outlives the call, and its library frees it in the order of the call's stream. A library that
        // has no stream is waited for.
        unsafe {
            match self.element {
                Element::F64 => DeviceVectorsMut::strided(self.at::<f64>(0, 0), self.atoms(), strides),
                _ => DeviceVectorsMut::strided(self.at::<f32>(0, 0), self.atoms(), strides),
            }
        }
    }
}

//! The arrays that positions come from and forces go to.

use std::borrow::Cow;

use crate::Result;

/// One 3-vector per atom: a slice, array or `Vec` of `[f64; 3]` or `[f32; 3]`, or, with the `ndarray` feature, an
/// array or view of shape (atoms, 3) with any strides.
pub trait Vectors: sealed::Read {}

/// [`Vectors`] that can be written to.
pub trait VectorsMut: sealed::Write {}

impl<T: sealed::Read + ?Sized> Vectors for T {}
impl<T: sealed::Write + ?Sized> VectorsMut for T {}

/// Fills rows of f64, and fails if their number is wrong.
type Fill<'a> = &'a dyn Fn(&mut [[f64; 3]]) -> Result<()>;

pub(crate) mod sealed {
    use super::{Cow, Fill, Result};

    pub trait Read {
        fn rows_as_f64(&self) -> Result<Cow<'_, [[f64; 3]]>>;
    }

    pub trait Write {
        fn row_count(&self) -> Result<usize>;
        fn fill_rows(&mut self, fill: Fill) -> Result<()>;
    }
}

use sealed::{Read, Write};

impl Read for [[f64; 3]] {
    fn rows_as_f64(&self) -> Result<Cow<'_, [[f64; 3]]>> {
        Ok(Cow::Borrowed(self))
    }
}

impl Write for [[f64; 3]] {
    fn row_count(&self) -> Result<usize> {
        Ok(self.len())
    }

    fn fill_rows(&mut self, fill: Fill) -> Result<()> {
        fill(self)
    }
}

impl Read for [[f32; 3]] {
    fn rows_as_f64(&self) -> Result<Cow<'_, [[f64; 3]]>> {
        Ok(self.iter().map(|row| row.map(f64::from)).collect())
    }
}

impl Write for [[f32; 3]] {
    fn row_count(&self) -> Result<usize> {
        Ok(self.len())
    }

    fn fill_rows(&mut self, fill: Fill) -> Result<()> {
        let mut wide = vec![[0.0; 3]; self.len()];
        fill(&mut wide)?;
        self.iter_mut().zip(wide).for_each(|(row, wide)| *row = wide.map(|value| value as f32));
        Ok(())
    }
}

macro_rules! through_slice {
    ($owner:ty $(, $size:ident)?) => {
        impl<Row $(, const $size: usize)?> Read for $owner where [Row]: Read {
            fn rows_as_f64(&self) -> Result<Cow<'_, [[f64; 3]]>> {
                self.as_slice().rows_as_f64()
            }
        }

        impl<Row $(, const $size: usize)?> Write for $owner where [Row]: Write {
            fn row_count(&self) -> Result<usize> {
                Ok(self.len())
            }

            fn fill_rows(&mut self, fill: Fill) -> Result<()> {
                self.as_mut_slice().fill_rows(fill)
            }
        }
    };
}

through_slice!(Vec<Row>);
through_slice!([Row; N], N);

#[cfg(feature = "ndarray")]
mod views {
    use ndarray::{ArrayBase, Data, DataMut, Ix2};

    use super::{Cow, Fill, Read, Result, Write};
    use crate::Error;

    fn check_shape((rows, columns): (usize, usize)) -> Result<()> {
        match columns {
            3 => Ok(()),
            _ => Err(Error::invalid("array", format!("its shape is ({rows}, {columns}), but must be (atoms, 3)"))),
        }
    }

    impl<A: Copy + Into<f64>, S: Data<Elem = A>> Read for ArrayBase<S, Ix2, A> {
        fn rows_as_f64(&self) -> Result<Cow<'_, [[f64; 3]]>> {
            check_shape(self.dim())?;
            Ok(self.rows().into_iter().map(|row| [row[0].into(), row[1].into(), row[2].into()]).collect())
        }
    }

    impl<A: Copy + Default, S: DataMut<Elem = A>> Write for ArrayBase<S, Ix2, A>
    where
        [[A; 3]]: Write,
    {
        fn row_count(&self) -> Result<usize> {
            check_shape(self.dim()).map(|()| self.nrows())
        }

        fn fill_rows(&mut self, fill: Fill) -> Result<()> {
            check_shape(self.dim())?;
            let mut rows = vec![[A::default(); 3]; self.nrows()];
            rows.as_mut_slice().fill_rows(fill)?;
            self.iter_mut().zip(rows.as_flattened()).for_each(|(element, &value)| *element = value);
            Ok(())
        }
    }
}

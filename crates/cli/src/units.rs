//! The constants that convert from kcal/mol. All but the temperature are exact in the SI, or by definition.

/// That of kT unless told otherwise, in K.
pub const DEFAULT_TEMPERATURE: f64 = 300.0;
pub const JOULES_PER_KCAL: f64 = 4184.0;
pub const KJ_PER_KCAL: f64 = JOULES_PER_KCAL / 1e3;
/// In J/(mol·K).
pub const GAS_CONSTANT: f64 = 8.314_462_618_153_24;
/// In C/mol.
pub const FARADAY_CONSTANT: f64 = 96_485.332_123_310_02;

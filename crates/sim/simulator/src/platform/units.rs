//! Quantities, as SimGrid writes them: a number, then a unit.

/// A kind of quantity.
#[derive(Clone, Copy)]
pub struct Measure {
    /// What a unit is worth.
    scale: fn(&str) -> Option<f64>,
    may_be_zero: bool,
    expected: &'static str,
}

pub const TIME: Measure = Measure {
    scale: time,
    may_be_zero: true,
    expected: "a time, such as 50us (in w, d, h, m, s, ms, us, ns or ps)",
};

pub const BANDWIDTH: Measure = Measure {
    scale: bandwidth,
    may_be_zero: false,
    expected: "a bandwidth above 0, such as 10Gbps or 1.25GBps (Bps or bps, after k, M, G, T, Ki, Mi, Gi or Ti)",
};

pub const SPEED: Measure = Measure {
    scale: speed,
    may_be_zero: false,
    expected: "a speed above 0, such as 2.5Gf (f, after k, M, G, T or P)",
};

pub const NUMBER: Measure = Measure { scale: |_| None, may_be_zero: true, expected: "a number, 0 or more" };

/// Within these, no product or quotient in the model leaves the range of an `f64`.
const SENSIBLE: std::ops::RangeInclusive<f64> = 1e-30..=1e30;

impl Measure {
    pub fn or_zero(self) -> Self {
        Self { may_be_zero: true, ..self }
    }

    /// The value in s, bytes/s or flop/s, or else what was expected.
    pub fn parse(self, text: &str) -> Result<f64, &'static str> {
        let number = text.trim().trim_end_matches(char::is_alphabetic);
        let unit = &text.trim()[number.len()..];
        let scale = if unit.is_empty() { Some(1.0) } else { (self.scale)(unit) };
        let value = scale.zip(number.trim().parse::<f64>().ok()).map(|(scale, number)| scale * number);
        let is_sensible = |value: &f64| SENSIBLE.contains(value) || self.may_be_zero && *value == 0.0;
        value.filter(is_sensible).map(f64::abs).ok_or(self.expected)
    }
}

fn time(unit: &str) -> Option<f64> {
    let long = [("w", 604_800.0), ("d", 86_400.0), ("h", 3600.0), ("m", 60.0)];
    let short = [("s", 1.0), ("ms", 1e-3), ("us", 1e-6), ("ns", 1e-9), ("ps", 1e-12)];
    long.into_iter().chain(short).find(|&(name, _)| name == unit).map(|(_, seconds)| seconds)
}

const DECIMAL: [&str; 9] = ["", "k", "M", "G", "T", "P", "E", "Z", "Y"];
const BINARY: [&str; 9] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei", "Zi", "Yi"];
const SPELLED: [&str; 9] = ["", "kilo", "mega", "giga", "tera", "peta", "exa", "zeta", "yotta"];

fn power(base: f64, prefixes: [&str; 9], prefix: &str) -> Option<f64> {
    prefixes.iter().position(|&known| known == prefix).map(|exponent| base.powi(exponent as i32))
}

fn bandwidth(unit: &str) -> Option<f64> {
    let bytes = unit.strip_suffix("Bps").map(|prefix| (prefix, 1.0));
    let (prefix, bytes) = bytes.or(unit.strip_suffix("bps").map(|prefix| (prefix, 0.125)))?;
    Some(bytes * power(1000.0, DECIMAL, prefix).or(power(1024.0, BINARY, prefix))?)
}

fn speed(unit: &str) -> Option<f64> {
    match unit.strip_suffix("flops") {
        Some(prefix) => power(1000.0, SPELLED, prefix).or(power(1000.0, DECIMAL, prefix)),
        None => power(1000.0, DECIMAL, unit.strip_suffix('f')?),
    }
}

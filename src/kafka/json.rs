//! How the protocol spells bytes and 64-bit integers.

use std::borrow::Cow;

use base64::display::Base64Display;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A string that is borrowed from the input where it can be.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

pub mod bytes {
    use super::*;

    pub fn serialize<S: Serializer>(bytes: &[u8], to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(&Base64Display::new(bytes, &BASE64_STANDARD))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<u8>, D::Error> {
        let decoded = BASE64_STANDARD.decode(&*Text::deserialize(from)?.0);
        decoded.map_err(|error| Error::custom(format!("bytes must be base64: {error}")))
    }
}

pub mod decimal {
    use super::*;

    pub fn serialize<S: Serializer>(number: &i64, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(number)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<i64, D::Error> {
        let Text(text) = Text::deserialize(from)?;
        let wide: i128 = text
            .parse()
            .map_err(|_| Error::custom(format!("{text:?} is not a decimal integer")))?;
        // Where Java's sums wrap, Python's and JavaScript's grow. That is a wrong number at worst.
        Ok(wide.clamp(i64::MIN.into(), i64::MAX.into()) as i64)
    }
}

/// Lifts one of the modules above to `Option`, with `None` as null.
macro_rules! nullable {
    ($name:ident, $inner:literal, $type:ty) => {
        pub mod $name {
            use super::*;

            #[derive(Serialize)]
            struct Out<'a>(#[serde(with = $inner)] &'a $type);

            #[derive(Deserialize)]
            struct In(#[serde(with = $inner)] $type);

            pub fn serialize<S: Serializer>(
                value: &Option<$type>,
                to: S,
            ) -> Result<S::Ok, S::Error> {
                value.as_ref().map(Out).serialize(to)
            }

            pub fn deserialize<'de, D: Deserializer<'de>>(
                from: D,
            ) -> Result<Option<$type>, D::Error> {
                Ok(Option::<In>::deserialize(from)?.map(|value| value.0))
            }
        }
    };
}

nullable!(nullable_bytes, "bytes", Vec<u8>);
nullable!(nullable_decimal, "decimal", i64);

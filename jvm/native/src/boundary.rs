//! Values and failures between Java and Rust.

use std::panic::{AssertUnwindSafe, catch_unwind};

use jni::{
    JNIEnv,
    objects::{JObject, JObjectArray, JString, JThrowable, JValue},
};
use lakegate::{Code, Error, Result, Spell, Spelling, error};

use crate::summary::with_hint;

pub fn from_java(cause: jni::errors::Error) -> Error {
    Error::cannot(Code::Internal, "call Java", cause)
}

/// Runs `work`, and throws its error or its panic as a `LakegateException`.
pub fn guarded<'j, T: Default>(
    env: &mut JNIEnv<'j>,
    spelling: &dyn Spelling,
    work: impl FnOnce(&mut JNIEnv<'j>) -> Result<T>,
) -> T {
    without_panic(|| work(env)).unwrap_or_else(|error| {
        // If this fails, Java has an exception of its own pending.
        let _ = throw(env, &error.spelled(spelling));
        T::default()
    })
}

fn without_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let cause = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(error!(Internal, "lakegate has a bug: {cause}", cause = cause.unwrap_or("it panicked")))
    })
}

fn throw(env: &mut JNIEnv<'_>, error: &Error) -> jni::errors::Result<()> {
    if env.exception_check()? {
        return Ok(());
    }
    let (code, message) = (env.new_string(error.code().name())?, env.new_string(with_hint(error))?);
    let arguments = [JValue::from(&code), JValue::from(&message), JValue::from(error.is_transient())];
    let signature = "(Ljava/lang/String;Ljava/lang/String;Z)V";
    let exception = env.new_object("io/lakegate/LakegateException", signature, &arguments)?;
    env.throw(JThrowable::from(exception))
}

pub fn string(env: &mut JNIEnv<'_>, text: &JString<'_>) -> Result<String> {
    env.get_string(text).map(String::from).map_err(from_java)
}

pub fn strings(env: &mut JNIEnv<'_>, array: &JObjectArray<'_>) -> Result<Vec<String>> {
    let count = env.get_array_length(array).map_err(from_java)?;
    let element = |at| {
        let text = JString::from(env.get_object_array_element(array, at).map_err(from_java)?);
        let text = env.auto_local(text);
        string(env, &text)
    };
    (0..count).map(element).collect()
}

/// Keys and values in turn.
pub fn pairs(env: &mut JNIEnv<'_>, array: &JObjectArray<'_>) -> Result<Vec<(String, String)>> {
    Ok(strings(env, array)?.as_chunks().0.iter().map(|[key, value]| (key.clone(), value.clone())).collect())
}

pub fn to_strings<'j>(env: &mut JNIEnv<'j>, texts: &[String]) -> jni::errors::Result<JObjectArray<'j>> {
    let array = env.new_object_array(texts.len() as i32, "java/lang/String", JObject::null())?;
    for (text, at) in texts.iter().zip(0..) {
        env.set_object_array_element(&array, at, env.new_string(text)?)?;
    }
    Ok(array)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_error_with_its_message() {
        let error = without_panic::<()>(|| panic!("row {}", std::hint::black_box(7))).unwrap_err();
        assert_eq!((error.code(), &error.fields()["cause"]), (Code::Internal, &"row 7".into()));
    }
}

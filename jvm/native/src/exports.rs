//! The entry points. Java owns each handle: it uses one from one thread at a time, and never after closing it.

#![expect(unsafe_code, reason = "JNI finds functions by name, and Java keeps pointers as numbers")]

use arrow::buffer::Buffer;
use jni::{
    JNIEnv,
    objects::{JByteArray, JClass, JIntArray, JLongArray, JObjectArray, JString},
    sys::{jboolean, jint, jlong},
};
use lakegate::{Actor, Context, Error, Request, Result, sink::SinkPart};

use crate::{
    boundary::{from_java, guarded, pairs, string, strings, to_strings},
    options::{self, SparkSession, TableOptions},
    sink::OpenSink,
    summary::news,
};

fn into_handle<T>(value: T) -> jlong {
    Box::into_raw(Box::new(value)).expose_provenance() as jlong
}

fn pointer<T>(handle: jlong) -> *mut T {
    std::ptr::with_exposed_provenance_mut(handle as usize)
}

fn with_sink<'j, T: Default>(
    env: &mut JNIEnv<'j>,
    handle: jlong,
    work: impl FnOnce(&mut JNIEnv<'j>, &mut OpenSink) -> Result<T>,
) -> T {
    // SAFETY: the handle came from `openSink`, and is the caller's alone.
    guarded(env, &TableOptions, |env| work(env, unsafe { &mut *pointer(handle) }))
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_lakegate_Native_openSink(
    mut env: JNIEnv,
    _: JClass,
    options: JObjectArray,
    columns: JObjectArray,
    is_changelog: jboolean,
    is_stream: jboolean,
) -> jlong {
    guarded(&mut env, &TableOptions, |env| {
        OpenSink::new(&pairs(env, &options)?, &strings(env, &columns)?, is_changelog != 0, is_stream != 0)
            .map(into_handle)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_lakegate_Native_check(mut env: JNIEnv, _: JClass, handle: jlong) {
    with_sink(&mut env, handle, |_, sink| sink.check())
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_lakegate_Native_push(
    mut env: JNIEnv,
    _: JClass,
    handle: jlong,
    rows: jint,
    arrays: JObjectArray,
    lengths: JIntArray,
) {
    with_sink(&mut env, handle, |env, sink| {
        sink.push(rows as usize, copy_buffers(env, &arrays, &lengths).map_err(from_java)?)
    })
}

fn copy_buffers(env: &mut JNIEnv, arrays: &JObjectArray, lengths: &JIntArray) -> jni::errors::Result<Vec<Buffer>> {
    let mut used = vec![0; env.get_array_length(lengths)? as usize];
    env.get_int_array_region(lengths, 0, &mut used)?;
    let copy = |(length, at): (jint, jint)| {
        let (array, mut bytes) =
            (JByteArray::from(env.get_object_array_element(arrays, at)?), vec![0; length as usize]);
        env.get_byte_array_region(&array, 0, &mut bytes)?;
        env.delete_local_ref(array).map(|()| Buffer::from_vec(bytes))
    };
    used.into_iter().zip(0..).map(copy).collect()
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_lakegate_Native_flush<'j>(mut env: JNIEnv<'j>, _: JClass, handle: jlong) -> JString<'j> {
    with_sink(&mut env, handle, |env, sink| {
        sink.flush()?.map_or(Ok(JString::default()), |part| env.new_string(part).map_err(from_java))
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_lakegate_Native_resume<'j>(
    mut env: JNIEnv<'j>,
    _: JClass,
    handle: jlong,
    writer: JString,
    number: jlong,
    numbers: JLongArray,
    parts: JObjectArray,
) -> JObjectArray<'j> {
    with_sink(&mut env, handle, |env, sink| {
        let pending = sink.resume(&string(env, &writer)?, number, &numbered(env, &numbers, &parts)?)?;
        pending.map_or(Ok(JObjectArray::default()), |pending| to_strings(env, &pending).map_err(from_java))
    })
}

fn numbered(env: &mut JNIEnv, numbers: &JLongArray, parts: &JObjectArray) -> Result<Vec<(i64, SinkPart)>> {
    let parts = strings(env, parts)?;
    let mut checkpoints = vec![0; parts.len()];
    env.get_long_array_region(numbers, 0, &mut checkpoints).map_err(from_java)?;
    let part = |json: &String| serde_json::from_str(json).map_err(|cause| Error::damaged("read the checkpoint", cause));
    checkpoints.into_iter().zip(&parts).map(|(number, json)| Ok((number, part(json)?))).collect()
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_lakegate_Native_commit<'j>(
    mut env: JNIEnv<'j>,
    _: JClass,
    handle: jlong,
    writer: JString,
    numbers: JLongArray,
    parts: JObjectArray,
    is_last: jboolean,
) -> JObjectArray<'j> {
    with_sink(&mut env, handle, |env, sink| {
        let Some(report) = sink.commit(&string(env, &writer)?, &numbered(env, &numbers, &parts)?, is_last != 0)? else {
            return Ok(JObjectArray::default());
        };
        let mut answer = Vec::from([report.written, report.quarantined, report.rescued].map(|count| count.to_string()));
        answer.push(news(report, &TableOptions));
        to_strings(env, &answer).map_err(from_java)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_lakegate_Native_closeSink(mut env: JNIEnv, _: JClass, handle: jlong) {
    guarded(&mut env, &TableOptions, |_| {
        // SAFETY: the handle came from `openSink`, and this is its last use.
        drop(unsafe { Box::<OpenSink>::from_raw(pointer(handle)) });
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_lakegate_Native_openContext(mut env: JNIEnv, _: JClass, storage: JObjectArray) -> jlong {
    guarded(&mut env, &SparkSession, |env| {
        let storage = pairs(env, &storage)?;
        Ok(into_handle(options::context(storage.iter().map(|(key, value)| (key.as_str(), value.as_str())))))
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_lakegate_Native_commitActions(
    mut env: JNIEnv,
    _: JClass,
    context: jlong,
    table: JString,
    version: jlong,
    actions: JByteArray,
    actor: JObjectArray,
) -> jboolean {
    guarded(&mut env, &SparkSession, |env| {
        // SAFETY: the handle came from `openContext`, and is still open. Threads may share a context.
        let table = unsafe { &*pointer::<Context>(context) }.table(&string(env, &table)?)?;
        let actor =
            Actor::from_options(&pairs(env, &actor)?.into_iter().map(|(key, value)| (key, value.into())).collect())?;
        let actions = env.convert_byte_array(&actions).map_err(from_java)?;
        table.commit_foreign(version as u64, actions, &actor).map(jboolean::from)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_io_lakegate_Native_closeContext(mut env: JNIEnv, _: JClass, context: jlong) {
    guarded(&mut env, &SparkSession, |_| {
        // SAFETY: the handle came from `openContext`, and this is its last use.
        drop(unsafe { Box::<Context>::from_raw(pointer(context)) });
        Ok(())
    })
}

//! The methods of `io.lakegate.Native`. They only translate.

mod boundary;
mod columns;
mod exports;
mod options;
mod sink;
mod summary;

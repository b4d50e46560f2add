//! `kubemeld eval` prints a Jsonnet value.

mod expressions;

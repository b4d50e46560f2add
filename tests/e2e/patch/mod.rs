//! `kubemeld patch` merges a partial object into a live one.

mod partial_objects;

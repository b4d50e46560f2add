//! `kubemeld replace` overwrites live objects.

mod whole_objects;

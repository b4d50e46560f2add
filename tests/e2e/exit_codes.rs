//! Exit 0 means that all was seen and done.

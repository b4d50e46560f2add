//! Lets a thread end without freeing what it evaluated, which takes a third as long as evaluating.
//!
//! gcmodule keeps a thread's objects in a ring, and `ObjectSpace::leak` frees the ring's head.
//! jrsonnet's thread-locals are dropped later, and each object then writes to its two neighbours.
//! So the head's own neighbours must be objects that are never dropped.

use std::cell::Cell;

use jrsonnet_gcmodule::{Cc, ObjectSpace, Trace};

/// An object that is never dropped, and so can stand next to the ring's head.
struct RingAnchor;

impl Trace for RingAnchor {
    fn is_type_tracked() -> bool {
        true
    }
}

fn leak_anchor() {
    std::mem::forget(Cc::new(RingAnchor));
}

/// Runs `work`, and leaks all that it has evaluated. This call must hold all that its thread does with
/// jrsonnet.
pub fn without_freeing(work: impl FnOnce()) {
    leak_anchor();
    work();
    leak_anchor();
    jrsonnet_gcmodule::with_thread_object_space(ObjectSpace::leak);
}

/// Counts a finished input, and now and then frees what such inputs have left. Freeing also walks all that is
/// alive, so it is not done each time.
pub fn note_spent_input() {
    const INPUTS_A_SWEEP: usize = 16;
    thread_local!(static SPENT: Cell<usize> = const { Cell::new(0) });
    SPENT.set(SPENT.get() + 1);
    if SPENT.get().is_multiple_of(INPUTS_A_SWEEP) {
        jrsonnet_gcmodule::collect_thread_cycles();
    }
}

#[cfg(test)]
mod tests {
    use jrsonnet_gcmodule::{collect_thread_cycles, count_thread_tracked};

    #[test]
    fn an_anchor_stays_in_the_ring_when_cycles_are_collected() {
        super::without_freeing(|| {
            collect_thread_cycles();
            assert_eq!(count_thread_tracked(), 1);
        });
        assert_eq!(count_thread_tracked(), 0);
    }
}

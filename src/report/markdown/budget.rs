//! Shares the room that is left in a report among the diffs.

/// A diff is not cut below this size. If there is less room, it is left out.
pub const MIN_DIFF_BYTES: usize = 1500;

/// Shares `room` evenly among diffs of these `sizes`. What a small one does not need goes to the others.
///
/// It gives the bytes of each diff that is shown. The last ones are left out, as far as is needed to give each its minimum.
pub fn share(sizes: &[usize], room: usize) -> Vec<usize> {
    let mut shown = Vec::new();
    let mut needed = 0;
    for size in sizes {
        needed += MIN_DIFF_BYTES.min(*size);
        if needed > room {
            break;
        }
        shown.push(*size);
    }

    let mut smallest_first = Vec::from_iter(0..shown.len());
    smallest_first.sort_by_key(|position| shown[*position]);
    let mut shares = vec![0; shown.len()];
    let mut left = room;
    for (done, position) in smallest_first.into_iter().enumerate() {
        shares[position] = shown[position].min(left / (shown.len() - done));
        left -= shares[position];
    }
    shares
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case::all_fit(&[100, 5000], 6000, &[100, 5000])]
    #[case::a_large_one_leaves_room(&[90_000, 100, 9000], 10_100, &[5000, 100, 5000])]
    #[case::the_last_go(&[9000, 9000, 9000], 4000, &[2000, 2000])]
    #[case::no_room(&[9000], 1000, &[])]
    fn room_is_shared_evenly(#[case] sizes: &[usize], #[case] room: usize, #[case] shares: &[usize]) {
        assert_eq!(super::share(sizes, room), shares);
    }
}

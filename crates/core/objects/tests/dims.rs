//! `MPI_Dims_create` against a search of everything.

use tutti_objects::virtual_topology::complete_dims;

/// All falling sequences of `count` factors, none above `limit`.
fn factorizations(number: i32, count: usize, limit: i32) -> Vec<Vec<i32>> {
    if count == 0 {
        return if number == 1 { vec![vec![]] } else { vec![] };
    }
    let starting_with = |first| {
        factorizations(number / first, count - 1, first)
            .into_iter()
            .map(move |rest| [vec![first], rest].concat())
    };
    (1..=limit.min(number)).filter(|first| number % first == 0).flat_map(starting_with).collect()
}

fn completed(nodes: i32, given: &[i32]) -> Option<Vec<i32>> {
    let mut dims = given.to_vec();
    complete_dims(nodes, &mut dims).ok().map(|()| dims)
}

#[test]
fn no_factors_are_closer() {
    for nodes in (1..=1500).chain([5040, 20160, 55440, 65536, 110_250]) {
        for count in 0..=7 {
            let all = factorizations(nodes, count, nodes).into_iter();
            let best = all.min_by_key(|dims| {
                (
                    dims.first().zip(dims.last()).map(|(a, b)| a - b),
                    dims.iter().rev().map(|len| -len).collect::<Vec<_>>(),
                )
            });
            assert_eq!(completed(nodes, &vec![0; count]), best, "{nodes} in {count} dimensions");
        }
    }
}

#[test]
fn the_largest_numbers_are_factored() {
    // The largest `int`, which is prime; one with the most divisors; a prime's square; a power of two.
    for nodes in [i32::MAX, 2_095_133_040, 46_337 * 46_337, 1 << 30] {
        for count in (1..=33).chain([1000]) {
            let dims = completed(nodes, &vec![0; count]).unwrap();
            assert_eq!(dims.iter().product::<i32>(), nodes);
            assert!(dims.is_sorted_by(|a, b| a >= b), "{dims:?}");
        }
    }
}

#[test]
fn given_entries_stay_or_are_refused() {
    assert_eq!(completed(60, &[0, 5, 0, 1]), Some(vec![4, 5, 3, 1]));
    for (nodes, dims) in
        [(0, [0, 0]), (-4, [0, 0]), (4, [-2, 0]), (4, [3, 0]), (8, [2, 2]), (1, [i32::MAX; 2])]
    {
        assert_eq!(completed(nodes, &dims), None, "{nodes} over {dims:?}");
    }
}

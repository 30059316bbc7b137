//! Type maps as the standard defines them, with every entry listed, and random ones to compare with.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use tutti_datatype::Constructor::{self, *};
use tutti_datatype::{Distribution, Order, Predefined, TypeMap};

#[derive(Clone, Debug)]
pub enum Recipe {
    Named(Predefined),
    Built(Box<Constructor<Recipe>>),
}

impl Recipe {
    pub fn map(&self) -> TypeMap {
        match self {
            Self::Named(named) => TypeMap::predefined(*named),
            Self::Built(call) => TypeMap::new(&call.clone().map(|old| old.map())).unwrap(),
        }
    }

    pub fn naive(&self) -> Naive {
        match self {
            Self::Named(named) => Naive::named(*named),
            Self::Built(call) => Naive::built(call.clone().map(|old| old.naive())),
        }
    }
}

#[derive(Clone, Default)]
pub struct Naive {
    pub entries: Vec<(Predefined, i64)>,
    /// The named type that each entry came from.
    pub sources: Vec<Predefined>,
    pub lb: i64,
    pub ub: i64,
    marked: bool,
}

impl Naive {
    pub fn extent(&self) -> i64 {
        self.ub - self.lb
    }

    /// The displacement of each byte of the packed stream.
    pub fn bytes(&self, count: usize) -> Vec<i64> {
        let entries = self.repeated(count);
        entries.iter().flat_map(|&(basic, at)| at..at + basic.size() as i64).collect()
    }

    pub fn repeated(&self, count: usize) -> Vec<(Predefined, i64)> {
        Self::copies((0..count as i64).map(|index| (self, index * self.extent()))).entries
    }

    fn named(named: Predefined) -> Self {
        use Predefined::*;
        let (entries, ub) = match named {
            DoubleInt => (vec![(Double, 0), (Int, 8)], 16),
            ShortInt => (vec![(Short, 0), (Int, 4)], 8),
            LongInt => (vec![(Long, 0), (Int, 8)], 16),
            TwoInt => (vec![(Int, 0), (Int, 4)], 8),
            _ => (vec![(named, 0)], named.size() as i64),
        };
        Self { sources: vec![named; entries.len()], entries, lb: 0, ub, marked: false }
    }

    fn copies<'a>(copies: impl Iterator<Item = (&'a Self, i64)>) -> Self {
        let copies: Vec<_> = copies.filter(|(old, _)| old.marked || !old.entries.is_empty()).collect();
        let marked = copies.iter().any(|(old, _)| old.marked);
        let bounding = || copies.iter().filter(|(old, _)| old.marked == marked);
        Self {
            entries: copies
                .iter()
                .flat_map(|&(old, by)| old.entries.iter().map(move |&(basic, at)| (basic, at + by)))
                .collect(),
            sources: copies.iter().flat_map(|(old, _)| old.sources.clone()).collect(),
            lb: bounding().map(|(old, by)| old.lb + by).min().unwrap_or(0),
            ub: bounding().map(|(old, by)| old.ub + by).max().unwrap_or(0),
            marked,
        }
    }

    /// Blocks given as type, length and displacement in bytes.
    fn blocks<'a>(blocks: impl Iterator<Item = (&'a Self, i64, i64)>) -> Self {
        Self::copies(
            blocks
                .flat_map(|(old, length, at)| (0..length).map(move |index| (old, at + index * old.extent()))),
        )
    }

    /// The elements of an array whose index in every dimension is `chosen`.
    fn array(&self, sizes: &[i64], order: Order, chosen: impl Fn(usize, i64) -> bool) -> Self {
        let total = sizes.iter().product();
        let is_chosen = |&linear: &i64| {
            (0..sizes.len()).all(|dimension| {
                let faster = if order == Order::C { &sizes[dimension + 1..] } else { &sizes[..dimension] };
                chosen(dimension, linear / faster.iter().product::<i64>() % sizes[dimension])
            })
        };
        let data = Self::copies((0..total).filter(is_chosen).map(|linear| (self, linear * self.extent())));
        Self { lb: 0, ub: total * self.extent(), marked: true, ..data }
    }

    fn built(call: Constructor<Self>) -> Self {
        match call {
            Dup { old } => old,
            Contiguous { count, old } => Self::blocks([(&old, count, 0)].into_iter()),
            Vector { count, blocklength, stride, old } => {
                Self::built(Hvector { count, blocklength, stride: stride * old.extent(), old })
            }
            Hvector { count, blocklength, stride, old } => {
                Self::blocks((0..count).map(|index| (&old, blocklength, index * stride)))
            }
            Indexed { blocklengths, displacements, old } => {
                let displacements = displacements.iter().map(|at| at * old.extent()).collect();
                Self::built(Hindexed { blocklengths, displacements, old })
            }
            Hindexed { blocklengths, displacements, old } => Self::blocks(
                blocklengths.into_iter().zip(displacements).map(|(length, at)| (&old, length, at)),
            ),
            IndexedBlock { blocklength, displacements, old } => {
                Self::blocks(displacements.iter().map(|at| (&old, blocklength, at * old.extent())))
            }
            HindexedBlock { blocklength, displacements, old } => {
                Self::blocks(displacements.iter().map(|&at| (&old, blocklength, at)))
            }
            Struct { blocklengths, displacements, types } => {
                let mut all = Self::blocks(
                    (0..types.len()).map(|at| (&types[at], blocklengths[at], displacements[at])),
                );
                let alignment = |basic: Predefined| {
                    basic.size() as i64 / if basic == Predefined::Complex { 2 } else { 1 }
                };
                while !all.marked
                    && all.entries.iter().any(|&(basic, _)| all.extent() % alignment(basic) != 0)
                {
                    all.ub += 1;
                }
                all
            }
            Subarray { sizes, subsizes, starts, order, old } => {
                old.array(&sizes, order, |at, index| (starts[at]..starts[at] + subsizes[at]).contains(&index))
            }
            Darray { rank, gsizes, distribs, dargs, psizes, order, old, .. } => {
                old.array(&gsizes, order, |at, index| {
                    let darg = match distribs[at] {
                        Distribution::None => gsizes[at],
                        Distribution::Block => {
                            dargs[at].unwrap_or((gsizes[at] + psizes[at] - 1) / psizes[at])
                        }
                        Distribution::Cyclic => dargs[at].unwrap_or(1),
                    };
                    index / darg % psizes[at] == rank / psizes[at + 1..].iter().product::<i64>() % psizes[at]
                })
            }
            Resized { lb, extent, old } => Self { lb, ub: lb + extent, marked: true, ..old },
            _ => unreachable!("no recipe has it"),
        }
    }
}

fn named() -> impl Strategy<Value = Recipe> + Clone {
    use Predefined::*;
    select(&[Char, Short, Int, Long, Double, Complex, Integer16, DoubleInt, ShortInt, LongInt, TwoInt])
        .prop_map(Recipe::Named)
}

fn order() -> impl Strategy<Value = Order> {
    select(&[Order::C, Order::Fortran])
}

fn subarray(old: BoxedStrategy<Recipe>) -> impl Strategy<Value = Constructor<Recipe>> {
    (vec((0..3_i64, 0..5_i64, 0..2_i64), 1..4), order(), old).prop_map(|(dimensions, order, old)| Subarray {
        sizes: dimensions.iter().map(|(before, inside, after)| (before + inside + after).max(1)).collect(),
        subsizes: dimensions.iter().map(|each| each.1).collect(),
        starts: dimensions.iter().map(|each| each.0).collect(),
        order,
        old,
    })
}

fn darray(old: BoxedStrategy<Recipe>) -> impl Strategy<Value = Constructor<Recipe>> {
    let distrib = select(&[Distribution::None, Distribution::Block, Distribution::Cyclic]);
    let dimension = (1..12_i64, distrib, proptest::option::of(1..4_i64), 1..4_i64);
    (vec(dimension, 1..3), 0..36_i64, order(), old).prop_map(|(dimensions, rank, order, old)| {
        let size = dimensions.iter().map(|each| each.3).product();
        let darg = |&(gsize, distrib, darg, psize): &(i64, _, Option<i64>, i64)| {
            darg.map(|darg| if distrib == Distribution::Block { darg + gsize / psize } else { darg })
        };
        Darray {
            size,
            rank: rank % size,
            gsizes: dimensions.iter().map(|each| each.0).collect(),
            distribs: dimensions.iter().map(|each| each.1).collect(),
            dargs: dimensions.iter().map(darg).collect(),
            psizes: dimensions.iter().map(|each| each.3).collect(),
            order,
            old,
        }
    })
}

/// Small types nested in every way.
pub fn nested() -> impl Strategy<Value = Recipe> {
    named().prop_recursive(3, 64, 2, |old| {
        let blocks =
            |reach: i64| vec((0..4_i64, -reach..reach), 0..5).prop_map(|all| all.into_iter().unzip());
        prop_oneof![
            old.clone().prop_map(|old| Dup { old }),
            (0..5_i64, old.clone()).prop_map(|(count, old)| Contiguous { count, old }),
            (0..5_i64, 0..4_i64, -4..5_i64, old.clone())
                .prop_map(|(count, blocklength, stride, old)| Vector { count, blocklength, stride, old }),
            (0..5_i64, 0..4_i64, -70..70_i64, old.clone())
                .prop_map(|(count, blocklength, stride, old)| Hvector { count, blocklength, stride, old }),
            (blocks(8), old.clone()).prop_map(|((blocklengths, displacements), old)| Indexed {
                blocklengths,
                displacements,
                old
            }),
            (blocks(90), old.clone()).prop_map(|((blocklengths, displacements), old)| Hindexed {
                blocklengths,
                displacements,
                old
            }),
            (0..3_i64, vec(-6..6_i64, 0..5), old.clone()).prop_map(|(blocklength, displacements, old)| {
                IndexedBlock { blocklength, displacements, old }
            }),
            (0..3_i64, vec(-90..90_i64, 0..5), old.clone()).prop_map(|(blocklength, displacements, old)| {
                HindexedBlock { blocklength, displacements, old }
            }),
            vec((0..3_i64, -20..20_i64, old.clone()), 0..4).prop_map(|fields| Struct {
                blocklengths: fields.iter().map(|field| field.0).collect(),
                displacements: fields.iter().map(|field| 4 * field.1).collect(),
                types: fields.into_iter().map(|field| field.2).collect(),
            }),
            subarray(old.clone()),
            darray(old.clone()),
            (-20..20_i64, -40..60_i64, old).prop_map(|(lb, extent, old)| Resized { lb, extent, old }),
        ]
        .prop_map(|call| Recipe::Built(Box::new(call)))
    })
}

/// Runs of bytes that do not overlap, in the lengths and numbers that choose among the copying loops.
pub fn records() -> impl Strategy<Value = Recipe> {
    let runs = prop_oneof![
        vec((1..10_i64, 0..9_i64), 1..7),
        vec((1..40_i64, 0..9_i64), 1..5),
        vec((1..200_i64, 0..9_i64), 1..24),
        (1..140_i64, vec((1..3_i64, 0..9_i64), 1..24))
            .prop_map(|(unit, runs)| runs.iter().map(|&(units, gap)| (unit * units, gap)).collect()),
    ];
    (runs, 0..9_i64).prop_map(|(runs, tail)| {
        let mut end = 0;
        let place = |(length, gap)| {
            end += gap + length;
            (length, end - length)
        };
        let (blocklengths, displacements) = runs.into_iter().map(place).unzip();
        let old = Recipe::Built(Box::new(Hindexed {
            blocklengths,
            displacements,
            old: Recipe::Named(Predefined::Byte),
        }));
        Recipe::Built(Box::new(Resized { lb: 0, extent: end + tail, old }))
    })
}

//! Pinning that the ranks' variables ask for: Intel MPI's `I_MPI_PIN` family, and OpenMP's.

use tutti_error::{Result, error};
use tutti_launch::placement::{Binding, Level, Numbering, Overload, Placement, RankOrder, Unit};

use super::cpu_lists;
use super::values::{Table, count, keyword, split_value, switch};

const PIN: &str = "I_MPI_PIN";
pub const DOMAIN: &str = "I_MPI_PIN_DOMAIN";
const LIST: &str = "I_MPI_PIN_PROCESSOR_LIST";
const EXCLUDED: &str = "I_MPI_PIN_PROCESSOR_EXCLUDE_LIST";
const ORDER: &str = "I_MPI_PIN_ORDER";
const CELL: &str = "I_MPI_PIN_CELL";

/// The keys of Intel's `-binding`, and the variables that they stand for.
const BINDING_KEYS: Table<&str> =
    &[("pin", PIN), ("domain", DOMAIN), ("map", LIST), ("order", ORDER), ("cell", CELL)];

const SHAPES: Table<Level> = &[
    ("core", Level::Core),
    ("cache1", Level::L1Cache),
    ("cache2", Level::L2Cache),
    ("cache3 cache", Level::L3Cache),
    ("numa", Level::NumaNode),
    ("socket", Level::Package),
    ("node", Level::Machine),
];

/// What the size of a domain counts. Neighbours by the kernel's numbers lie on different cores.
const LAYOUTS: Table<Level> = &[("compact", Level::HardwareThread), ("platform scatter", Level::Core)];
const CELLS: Table<Level> = &[("unit", Level::HardwareThread), ("core", Level::Core)];
const PROCESSOR_SETS: Table<Level> =
    &[("all", Level::HardwareThread), ("allcores", Level::Core), ("allsocks", Level::Package)];

#[derive(Clone, Copy, PartialEq)]
enum Order {
    Compact,
    Scatter,
    Spread,
    Bunch,
}

const ORDERS: Table<Order> = &[
    ("bunch", Order::Bunch),
    ("compact range", Order::Compact),
    ("scatter", Order::Scatter),
    ("spread", Order::Spread),
];

/// The variables that Intel's `-binding "domain=4;order=compact"` stands for.
pub fn of_binding_option(text: &str) -> Result<Vec<(&'static str, String)>> {
    let entries = text.split(';').filter(|entry| !entry.trim().is_empty()).map(split_value);
    entries
        .map(|(key, value)| Ok((keyword(BINDING_KEYS, key.trim())?, value.unwrap_or_default().to_owned())))
        .collect()
}

/// Gives a variable's value, in lower case, if it is not blank.
type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Sets the binding, if any variable asks for one.
pub fn apply(placement: &mut Placement, lookup: Lookup, warnings: &mut Vec<String>) -> Result {
    let is_on = read(lookup, PIN, switch)?;
    if is_on == Some(false) {
        return Ok(());
    }
    placement.except =
        read(lookup, EXCLUDED, |list| cpu_lists::list(list, Numbering::Kernel))?.unwrap_or_default();
    let (mut order, cell) =
        (read(lookup, ORDER, |it| keyword(ORDERS, it))?, read(lookup, CELL, |it| keyword(CELLS, it))?);
    let binding = match read(lookup, DOMAIN, |text| domain(text, cell, threads(lookup)))? {
        None => read(lookup, LIST, |text| processors(text, &mut order, warnings))?,
        binding => binding,
    };
    let is_asked = is_on.is_some() || order.is_some() || cell.is_some() || openmp_binds(lookup);
    placement.binding = binding.or(is_asked.then_some(Binding::Shares));
    if let Some(Binding::Units { unit, spreads, .. }) = &mut placement.binding {
        match order.unwrap_or(Order::Bunch) {
            Order::Scatter => placement.mapping.object = Some(Level::Package.into()),
            Order::Spread => *spreads = true,
            Order::Bunch if unit.level > Level::NumaNode => {
                placement.mapping.object = Some(Level::NumaNode.into());
                placement.ranking.order.get_or_insert(RankOrder::Fill);
            }
            Order::Bunch | Order::Compact => {}
        }
    }
    Ok(())
}

fn read<T>(lookup: Lookup, name: &str, parse: impl FnOnce(&str) -> Result<T>) -> Result<Option<T>> {
    lookup(name).map(|text| parse(&text).map_err(|cause| error!(Arg, "{name}: {cause}"))).transpose()
}

fn threads(lookup: Lookup) -> Option<u32> {
    count(lookup("OMP_NUM_THREADS")?.split(',').next()?).ok()
}

/// Whether OpenMP will pin its threads to the first CPUs of whatever each rank may use, which must then differ.
fn openmp_binds(lookup: Lookup) -> bool {
    let (places, intel) = (lookup("OMP_PLACES"), lookup("KMP_AFFINITY").unwrap_or_default());
    let names_cpus = places.as_ref().is_some_and(|it| !it.starts_with(char::is_alphabetic))
        || lookup("GOMP_CPU_AFFINITY").is_some()
        || ["explicit", "norespect"].iter().any(|word| intel.contains(word));
    let by_intel = ["compact", "scatter", "balanced"].iter().any(|word| intel.contains(word));
    !names_cpus && (by_intel || lookup("OMP_PROC_BIND").map_or(places.is_some(), |policy| policy != "false"))
}

fn units(unit: Unit) -> Binding {
    Binding::Units { unit, overload: Overload::Share, spreads: false }
}

/// A shape, `SIZE[:LAYOUT]`, `[MASK,...]` or `list:CPUS:CPUS...`.
fn domain(text: &str, cell: Option<Level>, threads: Option<u32>) -> Result<Binding> {
    if let Some(masks) = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        return Ok(Binding::ByLocalRank { lists: cpu_lists::masks(masks)?, wraps: true });
    }
    let (size, rest) = text.split_once(':').unwrap_or((text, "compact"));
    let size = match size {
        "list" => {
            let lists = rest.split(':').map(|list| cpu_lists::list(list, Numbering::Kernel));
            return Ok(Binding::ByLocalRank { lists: lists.collect::<Result<_>>()?, wraps: true });
        }
        "auto" => None,
        "omp" => threads,
        _ if size.starts_with(char::is_numeric) => Some(count(size)?),
        _ => {
            let shape =
                keyword(SHAPES, size).map_err(|cause| error!(Arg, "{cause}, nor auto, omp or a number"))?;
            return Ok(units(shape.into()));
        }
    };
    let layout = keyword(LAYOUTS, rest)?;
    Ok(size.map_or(Binding::Shares, |count| units(Unit { level: cell.unwrap_or(layout).min(layout), count })))
}

/// A list of CPUs, or `[SET][:map=ORDER]`.
fn processors(text: &str, order: &mut Option<Order>, warnings: &mut Vec<String>) -> Result<Binding> {
    if text.starts_with(char::is_numeric) {
        return Ok(Binding::ByLocalRank {
            lists: cpu_lists::one_each(text, Numbering::Kernel)?,
            wraps: true,
        });
    }
    let mut level = Level::Core;
    order.get_or_insert(Order::Compact);
    for word in text.split([':', ',']).filter(|word| !word.is_empty()) {
        match split_value(word) {
            ("map", Some(map)) => *order = Some(keyword(ORDERS, map)?),
            (_, Some(_)) => warnings.push(format!("{word} in {LIST} has no effect; list the CPUs instead")),
            (set, None) => level = keyword(PROCESSOR_SETS, set)?,
        }
    }
    Ok(units(level.into()))
}

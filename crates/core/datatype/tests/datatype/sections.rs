//! Random datatypes over random array sections, against a list of each section's bytes.

use proptest::collection::vec;
use proptest::prelude::*;
use tutti_datatype::{Builder, Constructor, Predefined, Section, TypeMap};
use tutti_error::Result;

use crate::model::{nested, records};
use crate::seeded;

struct Maps;

impl Builder for Maps {
    type Type = TypeMap;

    fn named(&self, predefined: Predefined) -> Result<TypeMap> {
        Ok(predefined.into())
    }

    fn build(&self, constructor: Constructor<TypeMap>) -> Result<TypeMap> {
        TypeMap::new(&constructor)
    }
}

fn bytes_of_section(section: &Section) -> Vec<isize> {
    section.dimensions.iter().fold((0..section.run as isize).collect(), |inner, &(steps, stride)| {
        (0..steps as isize).flat_map(|step| inner.iter().map(move |at| at + step * stride)).collect()
    })
}

fn bytes_of_map(map: &TypeMap) -> Vec<isize> {
    map.runs(0, map.size()).flat_map(|(start, len)| start..start + len as isize).collect()
}

fn sections() -> impl Strategy<Value = Section> {
    let run = prop_oneof![1..40_usize, (0..7).prop_map(|power| 1_usize << power)];
    (run, vec((1..9_usize, -300..300_isize), 1..5)).prop_map(|(run, dimensions)| Section { run, dimensions })
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn data_lies_where_the_copy_came_from(
        recipe in prop_oneof![nested(), records()],
        count in prop_oneof![0..4_usize, 4..40_usize],
        section in sections(),
    ) {
        let (map, places) = (recipe.map(), bytes_of_section(&section));
        let place = |at| places.get(usize::try_from(at).ok()?).copied();
        let expected: Option<Vec<_>> = recipe.naive().bytes(count).into_iter().map(place).collect();
        let placed = section.datatype(&Maps, count, &map, &map).ok();
        prop_assert_eq!(placed.as_ref().map(bytes_of_map), expected);
    }
}

#[test]
fn a_long_section_takes_few_blocks_and_keeps_its_signature() {
    let section = Section { run: 8, dimensions: vec![(1 << 20, 16), (1 << 20, 1 << 25)] };
    let triple = TypeMap::new(&Constructor::Contiguous { count: 3, old: TypeMap::from(Predefined::Real8) });
    let triple = triple.unwrap();
    let placed = section.datatype(&Maps, 1 << 38, &triple, &triple).unwrap();
    assert_eq!((placed.size(), placed.uniform()), (24 << 38, Some(Predefined::Real8)));
}

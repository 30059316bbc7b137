//! The simulated cluster that a command line describes: its platform, and which host each rank gets.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tutti_error::{Result, bail, ensure, error};
use tutti_launch::placement::{self, Turn};
use tutti_launch::{Host, hosts};
use tutti_pmi::MAX_RANKS;
use tutti_simulator::{Placement, Platform};

use crate::{installed, print_message};

/// Where the installed tree has the example platforms.
const EXAMPLES: &str = "share/tutti/platforms";

/// A platform's file, and what the command line changes in it.
#[derive(Clone, Default, PartialEq)]
pub struct Source {
    pub file: Option<PathBuf>,
    /// Each is `NAME:VALUE`.
    pub settings: Vec<String>,
    pub computes: Option<bool>,
}

impl Source {
    /// Gives none if the job is real.
    pub fn load(&self) -> Result<Option<Platform>> {
        let Some(file) = &self.file else { return Ok(None) };
        // Only this setting is needed while the file is read.
        let folders =
            Vec::from_iter(self.settings.iter().filter_map(|it| it.strip_prefix("path:")).map(Path::new));
        let mut platform = Platform::load_searching(&find(file)?, &folders)?;
        for setting in &self.settings {
            platform.configure(setting).map_err(|cause| error!(Arg, "--cfg: {cause}"))?;
        }
        platform.config.computes = self.computes.unwrap_or(platform.config.computes);
        Ok(Some(platform))
    }
}

/// A bare name that no file here has stands for an installed example.
fn find(name: &Path) -> Result<PathBuf> {
    if name.is_file() || name.as_os_str().as_encoded_bytes().contains(&b'/') {
        return Ok(name.to_owned());
    }
    let entries = fs::read_dir(installed(EXAMPLES)?).into_iter().flatten().flatten();
    let is_platform = |path: &PathBuf| path.extension().is_some_and(|it| it == "xml");
    let mut examples = Vec::from_iter(entries.map(|entry| entry.path()).filter(is_platform));
    examples.sort();
    let is_named = |path: &&PathBuf| [path.file_name(), path.file_stem()].contains(&Some(name.as_os_str()));
    match examples.iter().find(is_named) {
        Some(example) => Ok(example.clone()),
        None if name.exists() || examples.is_empty() => Ok(name.to_owned()),
        None => {
            let names = Vec::from_iter(examples.iter().filter_map(|path| path.file_stem()?.to_str()));
            bail!(Arg, "there is no file {name:?}, and the installed platforms are {}", names.join(", "))
        }
    }
}

/// The hosts of a job for which `smpirun` gets no host file: all, sorted by name, whatever cores they have.
pub fn smpirun_hosts(platform: &Platform) -> Vec<Host> {
    let mut names = Vec::from_iter(platform.hosts().map(|host| platform.name(host)));
    names.sort_unstable();
    names.into_iter().map(|name| Host { name: name.to_owned(), slots: 1 }).collect()
}

pub struct Cluster {
    pub platform: Arc<Platform>,
    /// With none, ranks fill the platform's cores in order.
    pub hosts: Arc<[Host]>,
    pub policy: placement::Placement,
    pub ranks_per_host: Option<u32>,
    /// Whether to print each rank's host.
    pub shows_map: bool,
}

impl Cluster {
    /// Places the ranks of a job without programs.
    pub fn place(&self, ranks: u32) -> Result<Placement> {
        self.place_programs([(&self.hosts, ranks)])
    }

    /// Takes each program's own hosts, which may be none, and its ranks.
    pub fn place_programs<'a>(
        &'a self,
        programs: impl IntoIterator<Item = (&'a Arc<[Host]>, u32)>,
    ) -> Result<Placement> {
        let Self { platform, policy, .. } = self;
        ensure!(
            !policy.needs_hardware(),
            Arg,
            "a platform has no sockets or cores to map ranks to; use --ppn"
        );
        let by_node = policy.mapping.turn == Turn::One;
        let mut common = hosts::deal(&self.hosts, by_node);
        let names = programs.into_iter().flat_map(|(hosts, ranks)| {
            let mut own = hosts::deal(if *hosts == self.hosts { &[] } else { hosts }, by_node);
            let names = (0..ranks).map(|_| Some(own.next().or_else(|| common.next())?.name.as_str()));
            let mut names = Vec::from_iter(names.take(MAX_RANKS as usize + 1));
            policy.rank(&mut names, |_| 1);
            names
        });
        let placement = Placement::new(platform, names, self.ranks_per_host)?;
        if self.shows_map {
            for rank in 0..placement.ranks() {
                print_message(format!("[rank {rank}] -> {}", platform.name(placement.host(rank))));
            }
        }
        Ok(placement)
    }
}

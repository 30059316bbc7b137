//! What a user does with an installation: build systems, other languages, pip, man pages and completions.

mod build_systems;
mod examples;
mod manuals;
mod pip;
mod user;

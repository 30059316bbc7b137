//! Telling Open MPI's libraries by their names.

/// Whether a library's file name is one of Open MPI's, from version 2 on.
pub fn is_library(library: &str) -> bool {
    let Some((stem, version)) = library.split_once(".so.") else { return false };
    stem.starts_with("libopen-pal")
        || stem.starts_with("libmpi") && matches!(version.split('.').next(), Some("20" | "40"))
}

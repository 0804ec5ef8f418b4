//! StarRocks: external catalogs, and the map of the views that depend on their tables.

mod dependencies;
mod external;

pub(crate) use dependencies::Dependencies;

#[derive(Clone, Default)]
pub(crate) struct StarRocks {
    external_tables: external::ExternalColumns,
    pub dependencies: Dependencies,
}

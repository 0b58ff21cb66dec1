//! Turns one object into the body of a resource.
//!
//! The body is made from what the API holds, not from the provider's reading of it. That reading cannot tell an unset
//! field from a zero, and silently lacks whatever the provider has no place for; an edit would then write the zeros and
//! drop the rest. An object that its own type cannot hold exactly becomes a `kubernetes_manifest`.

mod implied;
mod kinds;
mod manifest;
mod metadata;
mod pod;
mod sheet;
mod translate;

pub(crate) use self::pod::pod_spec_pointer;
use self::sheet::Sheet;
use crate::neighbours::Neighbours;
use crate::object::Object;
use crate::output::Body;
use crate::schema::{Block, MANIFEST};

/// Why the provider's own type cannot hold an object.
pub(crate) type Misfit = String;

pub(crate) struct Draft {
    pub r#type: String,
    pub import_id: String,
    pub body: Body,
    /// The provider's paths of the defaults that are written out.
    pub defaults: Vec<String>,
    /// The paths of values that the cluster has and the provider's import does not read.
    pub unread: Vec<String>,
    pub manifest_because: Option<Misfit>,
}

impl Draft {
    pub fn typed(object: &Object, schema: &Block, neighbours: &Neighbours) -> Result<Self, Misfit> {
        let mut sheet = Sheet::new(object, neighbours);
        metadata::prepare(&mut sheet, object)?;
        kinds::prepare(&mut sheet, object)?;
        pod::prepare(&mut sheet, object, neighbours)?;
        translate::translate(&sheet, schema, object)
    }

    pub fn manifest(object: &Object, neighbours: &Neighbours, because: Option<Misfit>) -> Self {
        let sheet = Sheet::new(object, neighbours);
        Self {
            r#type: MANIFEST.into(),
            import_id: manifest::import_id(object),
            body: manifest::body(sheet, object, because.as_deref()),
            defaults: Vec::new(),
            unread: Vec::new(),
            manifest_because: because,
        }
    }
}

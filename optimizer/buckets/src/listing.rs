//! Finds the objects that make up a model or a checkpoint.

use std::path::Path;

use futures_util::TryStreamExt;
use grapline_model::{
    files::is_part_of_checkpoint,
    saved::folder::{FILES, FOLDERS, MODEL_FILES, is_model_file},
};
use grapline_support::{FileError, human::list};
use object_store::{ListResult, ObjectMeta, ObjectStoreExt, path::Path as Key};

use crate::{Bucket, errors::Problem};

/// The objects of one model or checkpoint.
pub struct Listing {
    /// The key that their names are relative to.
    pub(crate) root: Key,
    /// A SavedModel's graphs come last.
    pub(crate) objects: Vec<ObjectMeta>,
}

impl Listing {
    pub fn bytes(&self) -> u64 {
        self.objects.iter().map(|object| object.size).sum()
    }

    /// A line for each object, which changes with its contents.
    pub fn etags(&self) -> String {
        let line = |it: &ObjectMeta| {
            let etag = it.e_tag.clone().unwrap_or_else(|| it.last_modified.to_string());
            format!("{} {} {}\n", etag.trim_matches('"'), it.size, name_below(&self.root, &it.location))
        };
        self.objects.iter().map(line).collect()
    }
}

pub(crate) fn name_below(root: &Key, key: &Key) -> String {
    key.as_ref().strip_prefix(root.as_ref()).unwrap_or_default().trim_start_matches('/').to_owned()
}

pub(crate) fn below(root: &Key, name: &str) -> Result<Key, Problem> {
    Key::parse(format!("{root}/{name}")).map_err(|_| Problem(format!("{name:?} is not a valid name for an object")))
}

fn parent(key: &Key) -> Key {
    key.parent().unwrap_or_default()
}

impl Bucket {
    /// The names directly below the URL, each with whether it is a folder.
    pub fn entries(&self) -> Result<Vec<(String, bool)>, FileError> {
        let ListResult { common_prefixes, objects, .. } = self.read(self.level(&self.key))?;
        let all = common_prefixes
            .into_iter()
            .map(|key| (key, true))
            .chain(objects.into_iter().map(|it| (it.location, false)));
        Ok(all.map(|(key, is_folder)| (name_below(&self.key, &key), is_folder)).collect())
    }

    /// `None` if there is no model at the URL.
    pub fn find_model(&self) -> Result<Option<Listing>, FileError> {
        self.read(async {
            let name = Path::new(self.key.filename().unwrap_or_default());
            if is_model_file(name) {
                return self.saved_model(&parent(&self.key)).await;
            }
            let Some(object) = self.object(&self.key).await? else { return self.saved_model(&self.key).await };
            let is_meta = name.extension().is_some_and(|extension| extension == "meta");
            let mut objects = if is_meta {
                self.checkpoint_at(&parent(&self.key), &name.with_extension("")).await?
            } else {
                Vec::new()
            };
            objects.push(object);
            Ok(Some(Listing { root: parent(&self.key), objects }))
        })
    }

    pub fn model(&self) -> Result<Listing, FileError> {
        self.find_model()?.ok_or_else(|| {
            let folders = self.entries().unwrap_or_default().into_iter().filter(|&(_, is_folder)| is_folder);
            let folders = list(&Vec::from_iter(folders.map(|(name, _)| format!("{name:?}"))), 4);
            let hint = folders.map(|names| format!("; it holds the folders {names}")).unwrap_or_default();
            FileError::new(format!(
                "cannot read {}: there is no such object, and no saved_model.pb below it{hint}",
                self.url
            ))
        })
    }

    /// The URL is a prefix, one of its files, or a SavedModel.
    pub fn checkpoint(&self) -> Result<Listing, FileError> {
        self.read(async {
            let name = Path::new(self.key.filename().unwrap_or_default());
            let names_part = name.extension().is_some_and(|it| it == "meta")
                || is_part_of_checkpoint(name, &name.with_extension(""));
            let prefix = if names_part { name.with_extension("") } else { name.to_owned() };
            let mut found =
                Listing { objects: self.checkpoint_at(&parent(&self.key), &prefix).await?, root: parent(&self.key) };
            if found.objects.is_empty() {
                let objects = self.checkpoint_at(&below(&self.key, "variables")?, Path::new("variables")).await?;
                found = Listing { root: self.key.clone(), objects };
            }
            let problem = "there is no checkpoint there; give the URL of its .index file, without the extension";
            if found.objects.is_empty() { Err(problem.into()) } else { Ok(found) }
        })
    }

    /// Some servers answer for a folder as for an empty object.
    async fn object(&self, key: &Key) -> Result<Option<ObjectMeta>, Problem> {
        if key.is_root() {
            return Ok(None);
        }
        match self.store.head(key).await {
            Ok(object) => Ok(Some(object).filter(|object| object.size > 0)),
            // A right to a folder need not cover its own name. The listing then shows whether there is one.
            Err(object_store::Error::NotFound { .. } | object_store::Error::PermissionDenied { .. }) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// What lies directly in a folder, without the empty objects that consoles make to mark folders.
    pub(crate) async fn level(&self, folder: &Key) -> Result<ListResult, Problem> {
        let mut level = self.store.list_with_delimiter(Some(folder)).await?;
        level.objects.retain(|it| it.location != *folder && !level.common_prefixes.contains(&it.location));
        Ok(level)
    }

    /// The objects at the top of a folder, and those in its subfolders that a SavedModel has. Also the other subfolders.
    pub(crate) async fn contents(&self, folder: &Key) -> Result<(Vec<ObjectMeta>, Vec<Key>), Problem> {
        let ListResult { mut objects, common_prefixes, .. } = self.level(folder).await?;
        let (own, others): (Vec<_>, _) =
            common_prefixes.into_iter().partition(|it| it.filename().is_some_and(|name| FOLDERS.contains(&name)));
        for subfolder in &own {
            let all: Vec<_> = self.store.list(Some(subfolder)).try_collect().await?;
            let is_marker = |it: &ObjectMeta| {
                it.size == 0
                    && (it.location == *subfolder
                        || all
                            .iter()
                            .any(|other| other.location != it.location && other.location.prefix_matches(&it.location)))
            };
            objects.extend(all.iter().filter(|it| !is_marker(it)).cloned());
        }
        Ok((objects, others))
    }

    async fn saved_model(&self, folder: &Key) -> Result<Option<Listing>, Problem> {
        let (mut objects, _) = self.contents(folder).await?;
        let name = |object: &ObjectMeta| name_below(folder, &object.location);
        objects.retain(|object| name(object).contains('/') || FILES.contains(&&*name(object)));
        objects.sort_by_cached_key(|object| (MODEL_FILES.contains(&&*name(object)), name(object)));
        let has_graphs = objects.last().is_some_and(|object| MODEL_FILES.contains(&&*name(object)));
        Ok(has_graphs.then(|| Listing { root: folder.clone(), objects }))
    }

    async fn checkpoint_at(&self, folder: &Key, prefix: &Path) -> Result<Vec<ObjectMeta>, Problem> {
        let mut objects = self.level(folder).await?.objects;
        objects.retain(|it| is_part_of_checkpoint(Path::new(it.location.filename().unwrap_or_default()), prefix));
        Ok(objects)
    }
}

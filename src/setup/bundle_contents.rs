//! What goes into a bundle: all that `up` and the other commands would fetch, by the same functions.

use super::pod_network;
use crate::addons::ceph::manifests;
use crate::addons::named_addons;
use crate::addons::package::Package;
use crate::artifacts::bundle::{Audience, Image, Part};
use crate::artifacts::{Architecture, Cache, Component, Release, local_tools, registry};
use crate::config::{Addon, Config, ImageName, yaml};
use crate::failure::{Context, Failure, Result};
use crate::health::test_objects;
use crate::kube::{objects, text};
use crate::node::delivery::images;
use crate::node::install::programs;
use crate::node::kubeadm::configuration;
use crate::process::tool;
use crate::spec::ClusterSpec;
use crate::{fleet, report};
use serde_json::Value;
use std::collections::BTreeMap;
use std::net::Ipv4Addr;

const AT_ONCE: usize = 4;

pub fn fetch_programs(
    spec: &ClusterSpec,
    architectures: &[Architecture],
    for_old_libc: bool,
) -> Result<()> {
    let mut releases = Vec::new();
    for release in architectures
        .iter()
        .flat_map(|own| programs::all_releases(spec, *own))
    {
        if for_old_libc && release.component == Component::Containerd {
            releases.push(Release {
                is_static: true,
                ..release.clone()
            });
        }
        releases.push(release);
    }
    let fetched = fleet::parallel_map(&releases, AT_ONCE, |release| {
        spec.cache.release(release).map(drop)
    });
    fetched.into_iter().collect()
}

/// Adds the images' blobs to `parts`.
pub fn pull_images(
    cache: &Cache,
    wanted: BTreeMap<ImageName, Audience>,
    architectures: &[Architecture],
    parts: &mut Vec<Part>,
) -> Result<BTreeMap<ImageName, Image>> {
    let wanted = Vec::from_iter(wanted);
    let pulled = fleet::parallel_map(&wanted, AT_ONCE, |(name, _)| {
        registry::image(cache, name, architectures)
    });
    let mut images = BTreeMap::new();
    for ((name, audience), pulled) in wanted.into_iter().zip(pulled) {
        let registry::Pulled { root, blobs } = pulled?;
        parts.extend(blobs.values().flatten().cloned().map(Part::File));
        let blobs = blobs
            .into_iter()
            .map(|(own, files)| (own, files.into_iter().map(|file| file.sha256).collect()));
        images.insert(
            name,
            Image {
                audience,
                root,
                blobs: blobs.collect(),
            },
        );
    }
    Ok(images)
}

pub fn wanted_images(
    config: &Config,
    spec: &ClusterSpec,
    further: &[ImageName],
    with_ceph: bool,
) -> Result<BTreeMap<ImageName, Audience>> {
    let cache = &spec.cache;
    let mut packages = Package::fetch_all(cache, &config.addons)?;
    packages.extend(
        named_addons::fetch_all(spec)?
            .into_iter()
            .map(|(_, package)| package),
    );
    packages.extend(
        pod_network::fetch(spec, Ipv4Addr::LOCALHOST, None)?.map(|network| network.package),
    );
    // A cache of its own, since this machine's programs are no part of the bundle.
    let for_tools = Cache::new(config, &spec.settings)?;

    let mut wanted: Vec<(Audience, String)> = Vec::new();
    let kubeadm = local_tools::unpack(&for_tools, Component::Kubeadm, &spec.version)?;
    let listed = tool::filter(
        &kubeadm,
        &["config", "images", "list", "--config", "/dev/stdin"],
        &configuration::listing_config(spec),
    )?;
    for image in listed.lines() {
        if let Some((repository, _)) = image.rsplit_once("/etcd:")
            && let Some(tag) = images::etcd_tag_for_restore(spec)
        {
            wanted.push((Audience::Masters, format!("{repository}/etcd:{tag}")));
        }
        let is_for_all = ["/pause:", "/kube-proxy:", "/coredns:"]
            .iter()
            .any(|name| image.contains(name));
        wanted.push((
            if is_for_all {
                Audience::Nodes
            } else {
                Audience::Masters
            },
            image.to_owned(),
        ));
    }
    let mut for_all = vec![
        spec.image("pause", &spec.defaults.pause),
        test_objects::default_image().to_string(),
    ];
    for_all.extend(further.iter().map(ImageName::to_string));
    for package in &packages {
        for_all.extend(images_in(&objects_of(package, spec, &for_tools)?));
    }
    wanted.extend(for_all.into_iter().map(|image| (Audience::Nodes, image)));
    if with_ceph {
        for source in manifests::rook_manifests(spec) {
            let rook = objects_of(
                &Package::fetch(cache, &Addon::Manifest(source))?,
                spec,
                &for_tools,
            )?;
            let images = [images_in(&rook), manifests::further_images(spec, &rook)].concat();
            wanted.extend(images.into_iter().map(|image| (Audience::Ceph, image)));
        }
    }
    // Of an image's entries the last stays, which is the one for the most hosts.
    wanted.sort();
    wanted
        .into_iter()
        .map(|(audience, image)| Ok((image.parse().map_err(Failure::usage)?, audience)))
        .collect()
}

fn objects_of(package: &Package, spec: &ClusterSpec, cache: &Cache) -> Result<Vec<Value>> {
    let (chart, archive) = match package {
        Package::Manifest { objects, .. } => return Ok(objects.clone()),
        Package::Chart(chart, archive) => (chart, archive.path.to_string_lossy()),
    };
    let helm = local_tools::unpack(cache, Component::Helm, &spec.versions().helm)?;
    let version = spec.version.to_string();
    let arguments = [
        "template",
        &chart.release,
        &archive,
        "--namespace",
        &chart.namespace,
        "--kube-version",
        &version,
        "--skip-tests",
        "--values",
        "-",
    ];
    let rendered = tool::filter(&helm, &arguments, &chart.values)
        .map_err(|failure| failure.in_step(&format!("render {}", chart.source)))?;
    yaml::documents(&rendered).or_fail(format!("cannot read what {} renders", chart.source))
}

fn images_in(objects: &[Value]) -> Vec<String> {
    let image_of = |container: &Value| {
        let image = text(&container["image"]);
        let is_latest = image
            .parse::<ImageName>()
            .is_ok_and(|name| name.version == "latest");
        if container["imagePullPolicy"]
            .as_str()
            .map_or(is_latest, |policy| policy == "Always")
        {
            report::warn(
                None,
                &format!(
                    "{image} is pulled at every start, which needs its registry; set imagePullPolicy: IfNotPresent"
                ),
            );
        }
        image
    };
    objects
        .iter()
        .flat_map(objects::containers)
        .map(image_of)
        .collect()
}

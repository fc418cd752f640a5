//! What becomes of the working test's packets.

use super::cluster::text;
use super::model::Model;
use super::session::Reply;
use super::step::Step;

/// A host's `broken_links` breaks every link that has its text, and those that lead to the host's pods.
pub fn answer(model: &mut Model, host: &str, step: &Step) -> Reply {
    let links = step.list("LINKS");
    let mut found = vec![("tried".to_owned(), links.len().to_string())];
    if model.hosts.iter().all(|host| host.broken_links.is_none()) {
        return Reply::Done(found);
    }
    let pods = model.view();
    for (position, link) in links.iter().enumerate() {
        let mut ends = vec![host];
        let is_target = |address: &str| link.split(' ').any(|word| word == address);
        let target = pods
            .iter()
            .find(|pod| is_target(text(&pod["status"]["podIP"])));
        ends.extend(target.map(|pod| text(&pod["spec"]["nodeName"])));
        if ends.len() == 2 && ends[0] == ends[1] {
            continue;
        }
        for end in ends {
            if let Some((part, said)) = model.find(end).and_then(|host| host.broken_links)
                && link.contains(part)
            {
                found.push((position.to_string(), said.to_owned()));
                break;
            }
        }
    }
    Reply::Done(found)
}

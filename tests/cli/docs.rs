//! The links in the docs lead somewhere.

use std::fs;
use std::path::Path;

/// The name by which a link reaches a heading.
fn anchor(heading: &str) -> String {
    let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    words.chars().filter(|it| it.is_alphanumeric() || *it == '-').collect()
}

fn leads_somewhere(page: &Path, link: &str) -> bool {
    let (file, heading) = link.split_once('#').unwrap_or((link, ""));
    let target = if file.is_empty() { page.to_owned() } else { page.with_file_name(file) };
    let has_the_heading = |text: String| text.lines().any(|line| line.starts_with('#') && anchor(line) == heading);
    if heading.is_empty() { target.exists() } else { fs::read_to_string(target).is_ok_and(has_the_heading) }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = ["", "docs", "ci", "fixtures"].into_iter().flat_map(|folder| fs::read_dir(root.join(folder)).unwrap());
    let pages = pages.map(|entry| entry.unwrap().path()).filter(|path| path.extension().is_some_and(|it| it == "md"));
    let mut links = Vec::new();
    for page in pages {
        let text = fs::read_to_string(&page).unwrap();
        let targets = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0.to_owned()));
        links.extend(targets.filter(|link| !link.contains("://")).map(|link| (page.clone(), link)));
    }
    assert!(links.len() > 50);
    links.retain(|(page, link)| !leads_somewhere(page, link));
    assert_eq!(links, []);
}

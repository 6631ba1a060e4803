//! The user and password before a host, also where the password was not percent-encoded.

/// Those of each URL, or else of `user:password@host` and `user/password@host`.
pub fn logins(text: &str) -> Vec<(&str, &str)> {
    let of_urls = text.split("://").skip(1).filter_map(|rest| {
        let rest = rest.split(char::is_whitespace).next()?;
        let (authority, first_at) = (rest.split(['/', '?', '#']).next()?, rest.find('@')?);
        let last_at = rest[..rest[first_at..].find('?').map_or(rest.len(), |query| first_at + query)].rfind('@')?;
        let info = match authority.rsplit_once('@') {
            Some((info, host)) if !info.contains(':') || host.contains(['.', ':']) => info,
            Some(_) => &rest[..last_at],
            // Either `host:port/path@version`, or a password with a `/` in it.
            None => {
                let (name, after) = authority.split_once(':').filter(|(name, _)| name.len() != 1)?;
                let is_a_host = (name.contains('.') || name == "localhost") && after.parse::<u16>().is_ok();
                Some(&rest[..last_at]).filter(|_| !is_a_host && !name.starts_with('['))?
            }
        };
        Some(info.split_once(':').unwrap_or((info, "")))
    });
    let bare = text.split_whitespace().filter(|word| !word.contains("://")).filter_map(|word| {
        let (info, host) = word.rsplit("thin:").next()?.rsplit_once('@')?;
        // As in `@scope/name@next`, `h.test/name@main`, `node_modules/@scope` and `owner/name@v1.2.3`.
        let is_a_tag = is_a_version(host) || ["latest", "main", "sha256"].contains(&host.split(':').next()?);
        let is_a_user = |user: &str| !user.is_empty() && (host.contains('(') || !user.contains(['@', '.']));
        info.split_once([':', '/']).filter(|(user, _)| is_a_user(user) && !is_a_tag && !info.ends_with('/'))
    });
    of_urls.chain(bare).collect()
}

/// As in `1.2.3-alpine`, or what follows the first `=` of `package==1.2.3`.
pub fn is_a_version(text: &str) -> bool {
    let numbers = text.trim_start_matches(['=', 'v']).split(['.', '-']).map_while(|it| it.parse::<u16>().ok());
    text.len() <= 20 && text.contains('.') && numbers.count() == 3
}

//! The credentials before the host in a URL, also where the password was not percent-encoded.

#[derive(Debug, PartialEq)]
pub struct UserInfo<'a> {
    pub scheme: &'a str,
    pub user: &'a str,
    pub password: &'a str,
}

impl UserInfo<'_> {
    /// Whether a token stands where the user's name would, as in `https://TOKEN@host`.
    pub fn user_is_a_token(&self) -> bool {
        let has_a_digit = self.user.contains(|c: char| c.is_ascii_digit());
        match self.password {
            "" | "x-oauth-basic" => has_a_digit || is_for_the_web(self.scheme),
            _ => has_a_digit && self.user.len() >= 20,
        }
    }
}

/// Those of each URL in the text, of Go's `user:password@tcp(host)` and of Oracle's `thin:user/password@host`.
pub fn user_infos(text: &str) -> Vec<UserInfo<'_>> {
    let parts: Vec<&str> = text.split("://").collect();
    let of_urls = parts.windows(2).filter_map(|pair| {
        let scheme = pair[0].rsplit(|c: char| !c.is_ascii_alphanumeric()).next()?;
        let rest = pair[1].split(char::is_whitespace).next()?;
        let info = &rest[..end_of_user_info(scheme, rest)?];
        let (user, password) = info.split_once(':').unwrap_or((info, ""));
        Some(UserInfo { scheme, user, password })
    });
    let of_a_source = ["@tcp(", "@unix("].into_iter().filter(|_| parts.len() == 1).filter_map(|network| {
        let (user, password) = text.split_once(network)?.0.rsplit(char::is_whitespace).next()?.split_once(':')?;
        Some(UserInfo { scheme: "", user, password })
    });
    let of_oracle = text.split("jdbc:oracle:thin:").skip(1).filter_map(|rest| {
        let (user, password) = rest.split_once('@')?.0.split_once('/')?;
        Some(UserInfo { scheme: "", user, password })
    });
    of_urls.chain(of_a_source).chain(of_oracle).collect()
}

fn is_for_the_web(scheme: &str) -> bool {
    ["http", "https", "ws", "wss"].iter().any(|web| scheme.eq_ignore_ascii_case(web))
}

/// The place of the `@` before the host, in what follows `://`.
fn end_of_user_info(scheme: &str, rest: &str) -> Option<usize> {
    let authority = rest.split(['/', '?', '#']).next()?;
    let first_at = rest.find('@')?;
    let last_at = rest[..rest[first_at..].find('?').map_or(rest.len(), |query| first_at + query)].rfind('@');
    match authority.rsplit_once('@') {
        Some((info, host)) if !info.contains(':') || host.contains(['.', ':']) => Some(info.len()),
        Some(_) => last_at,
        // Either `host:port/path@version`, or a password with a `/` in it.
        None => {
            let (name, after) = authority.split_once(':').filter(|_| !authority.starts_with('['))?;
            let is_a_host = is_for_the_web(scheme) || name.contains('.') || name == "localhost";
            let is_a_path = scheme == "file" || (is_a_host && after.parse::<u16>().is_ok());
            last_at.filter(|_| !is_a_path)
        }
    }
}

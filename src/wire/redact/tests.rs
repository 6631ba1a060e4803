use super::shell::{quote_for_cmd, quote_for_sh as quote};
use super::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use serde_json::json;

fn of_env(env: &[(&str, &str)], args: &[&str]) -> Redactor {
    let args = Vec::from_iter(args.iter().map(|arg| arg.to_string()));
    Redactor::new(env.iter().map(|(name, value)| (name.to_string(), value.to_string())), &args)
}

/// The arguments as a report shows them.
fn shown(args: &[&str]) -> String {
    let redactor = of_env(&[], args);
    args.iter().map(|arg| redactor.redact(arg)).collect::<Vec<_>>().join(" ")
}

#[test]
fn each_everyday_form_loses_its_secret_and_nothing_else() {
    for (args, wanted) in [
        (&["--accessKey", "made-up-0123", "x"][..], "--accessKey $ACCESS_KEY x"),
        (&["--password=a b;c=d"], "--password=$PASSWORD"),
        (&["--token", "abc", "abcd"], "--token $TOKEN abcd"),
        (&["-e", "MYSQL_PWD=made up 0123", "image"], "-e MYSQL_PWD=$MYSQL_PWD image"),
        (&[r#"{"a":[{"api_key":"made-up-0123"}],"b":"plain"}"#], r#"{"a":[{"api_key":"$API_KEY"}],"b":"plain"}"#),
        (&[r#"--c={"Authorization":"Bearer made-up-0123"}"#], r#"--c={"Authorization":"Bearer $TOKEN"}"#),
        (&[r#"[{"name":"X-Api-Key","value":"made-up-0123"}]"#], r#"[{"name":"X-Api-Key","value":"$X_API_KEY"}]"#),
        (&[r#"{"auth":{"v":"made-up-0123","type":"jwt"}}"#], r#"{"auth":{"v":"$AUTH","type":"jwt"}}"#),
        (&["{'secret':'made-up-0123','n':1}"], "{'secret':'$SECRET','n':1}"),
        (&["--header", "X-API-Key: made-up-0123"], "--header X-API-Key: $X_API_KEY"),
        (&["--header=Authorization: Basic bWFkZTp1cA=="], "--header=Authorization: Basic $TOKEN"),
        (&["--headers", "X-Api-Key", "made-up-0123"], "--headers X-Api-Key $X_API_KEY"),
        (&["-H", "Cookie: a=b; sid=made-up-0123"], "-H Cookie: $COOKIE"),
        (&["-u", "me:made-up-0123"], "-u me:$PASSWORD"),
        (&["--user=me:made-up-0123"], "--user=me:$PASSWORD"),
        (&["AWS_ACCESS_KEY_ID=made-up-0123"], "AWS_ACCESS_KEY_ID=$AWS_ACCESS_KEY_ID"),
        (&["--token", "-Made-up-0123", "--auth", "--log-level"], "--token $TOKEN --auth --log-level"),
        (&["DBPASS=made-up-0123", "--openaikey", "made-up-4567"], "DBPASS=$DBPASS --openaikey $OPENAIKEY"),
        (&["--creds", "me:made-up-0123", "--key", "/made/up/0123"], "--creds $CREDS --key $KEY"),
        (&["--webhook-url", "https://h.test/made-up-0123"], "--webhook-url $WEBHOOK_URL"),
        (&["--auth-url", "https://h.test/?secret=made-up-0123"], "--auth-url https://h.test/?secret=$SECRET"),
        (&["--password", "made-up.json"], "--password $PASSWORD"),
        (&["jdbc:oracle:thin:me/made-up-0123@db:1521/x"], "jdbc:oracle:thin:me/$PASSWORD@db:1521/x"),
        (&["me/made-up@db", "-pMade7up42x"], "me/$PASSWORD@db -p$ARGUMENT"),
        (&["https://h.test/s/x7Kp2Qw9/mcp?code=a1b2c3d4=="], "https://h.test/s/$ARGUMENT/mcp?code=$ARGUMENT_2"),
        (&["K9#Lp!2x@Qz", "{scratch}/qzxv-kjwp-fhgb"], "$ARGUMENT {scratch}/$ARGUMENT_2"),
        (&["-e", "WORDS=made up words"], "-e WORDS=$WORDS"),
        (&["-k", "ghp_MadeUpMadeUpMadeUp0123"], "-k $ARGUMENT"),
        (&["https://h.test/sk-proj-MadeUpMadeUpMadeUp01/sse"], "https://h.test/$ARGUMENT/sse"),
        (&["-c", "echo eyJMadeUpMadeUp01.eyJMadeUp.made-up | login"], "-c echo $ARGUMENT | login"),
        (&["https://h/?a=1&api_key=made-up-0123&b=2"], "https://h/?a=1&api_key=$API_KEY&b=2"),
        (&["--url=https://h/x?token=made%2Fup-0123#top"], "--url=https://h/x?token=$TOKEN#top"),
        (&["https://h/?to=https%3A%2F%2Fi%3Fkey%3Dmade-up-0123"], "https://h/?to=https%3A%2F%2Fi%3Fkey%3D$KEY"),
        (&["https://made-up-token@h/r"], "https://$TOKEN@h/r"),
        (&["postgres://me:made/up@0123@db/x"], "postgres://me:$PASSWORD@db/x"),
        (&["postgres://me:pw@db/pw", "redis://:abc@h"], "postgres://me:$PASSWORD@db/pw redis://:$PASSWORD_2@h"),
        (&["git+https://me:made-up-0123@h.test/r@v1"], "git+https://me:$PASSWORD@h.test/r@v1"),
        (&["me:made-up-0123@tcp(db)/x"], "me:$PASSWORD@tcp(db)/x"),
        (&["Server=db;Password=made up 0123;Port=1"], "Server=db;Password=$PASSWORD;Port=1"),
        (&["Pwd=made-up-0123;Server=db"], "Pwd=$PASSWORD;Server=db"),
        (&["Driver=x;Pwd={made;up}}0123};A=b"], "Driver=x;Pwd={$PASSWORD};A=b"),
        (&["host=db password='made up 0123' port=1"], "host=db password='$PASSWORD' port=1"),
        (&["-c", "cd x;TOKEN=made-up-0123 run --key made-up-4567|cat"], "-c cd x;TOKEN=$TOKEN run --key $KEY|cat"),
    ] {
        assert_eq!(shown(args), wanted);
    }
}

#[test]
fn ordinary_arguments_stay() {
    for args in [
        &["--tokenizer", "bert-base-uncased", "--max-tokens", "4096", "--key", "id", "--auth", "none"][..],
        &["--token-file", "/run/secrets/token", "--no-auth", "dist/server.js", "--author", "Somebody Else"],
        &["docker", "run", "-e", "GITHUB_TOKEN", "-u", "1000:1000", "-v", "secrets:/run/x", "h.test/auth:1.2.3-alpine"],
        &["https://h.test:8080/@scope/name@1.2.3", "git+ssh://git@h.test/r@v1", "postgres://postgres@db/x"],
        &["--auth-url", "https://h.test/authorize", "--oauth-scopes", "read:user,repo", "--secret-name", "production"],
        &["--oauth", "src/main.rs", "--credentials", "./Cargo.toml", "--ssh-key-file", "/home/me/.ssh/id_ed25519"],
        &["npx", "-y", "@modelcontextprotocol/server-github@2025.4.8", "uvx", "awslabs.aws-api-mcp-server@latest"],
        &[
            "ghcr.io/github/github-mcp-server",
            "github.com/mark3labs/mcp-go@v0.43.0",
            "@upstash/context7-mcp",
            "python3.12",
        ],
        &["--since=2025-01-01T00:00:00Z", "127.0.0.1:8080", "1735689600000", "us-east-1", "getUserById", "{host_pid}"],
        &[r#"{"sql":"SELECT count(*) FROM t WHERE a>=1;","text":"Grüße, 世界!"}"#, r"C:\Users\me\AppData\node.exe"],
        &["auth_server.py:application", "secrets-server==1.2.3-beta.1", "token-server:1.2.3-alpine"],
        &["sk-learn-pipeline-server-for-models", "GIT_ASKPASS=/usr/bin/ask", "--sort-key", "created_at"],
        &[r#"{"issue_key":"PROJECT-1234"}"#, "VALKEY_HOST=cache.h.test"],
        &["sh", "-c", r#"run --token "$MY_TOKEN" --password "$(cat file)" --secret $1"#],
        &[r#"{"query":"monkey business","keywords":["something long"],"maxTokens":100000000}"#, "100%"],
    ] {
        assert_eq!(shown(args), args.join(" "));
    }
    let shell = of_env(&[("PWD", "/home/me/project"), ("OLDPWD", "/home/me/other"), ("USE_TOKEN", "true")], &[]);
    assert_eq!(
        shell.redact("/home/me/project /home/me/other TOKEN=true"),
        "/home/me/project /home/me/other TOKEN=true"
    );
}

#[test]
fn the_commands_of_the_scoreboard_stay() {
    let table: toml::Table = include_str!("../../../ci/servers.toml").parse().unwrap();
    for row in table["row"].as_table().unwrap().values() {
        let command = Vec::from_iter(row["command"].as_array().unwrap().iter().filter_map(toml::Value::as_str));
        assert_eq!(shown(&command), command.join(" "));
    }
}

#[test]
fn a_path_that_exists_stays_whatever_its_name() {
    let home = tempfile::Builder::new().prefix("u1234567 x").tempdir().unwrap();
    let script = home.path().join("x7Kp2Qw9a1b2c3d4e5f6.js").display().to_string();
    std::fs::write(&script, "").unwrap();
    let redactor = of_env(&[("USER", "u1234567"), ("HOME", home.path().to_str().unwrap())], &[&script]);
    assert_eq!(redactor.shell_word(&script), shell::quote(&script));
}

#[test]
fn output_loses_the_tokens_that_only_the_server_knows() {
    let printed = "key x7Kp2Qw9a1B2c3D4e5, db://me:made-up@db {DB_PASSWORD: 'swordfish'} API_KEY=undefined";
    let wanted = "key [hidden], db://me:[hidden]@db {DB_PASSWORD: '[hidden]'} API_KEY=undefined";
    assert_eq!(Redactor::default().redact(printed), wanted);
    let mut changed = Vec::new();
    for sample in std::fs::read_dir("src/runtime/trace/samples").unwrap() {
        for line in std::fs::read_to_string(sample.unwrap().path()).unwrap().lines() {
            // These are hashes in paths of another machine.
            let has_a_hash = ["/rustc/", "BuildId"].iter().any(|it| line.contains(it));
            changed.extend((!has_a_hash && Redactor::default().redact(line) != line).then(|| line.to_owned()));
        }
    }
    assert_eq!(changed, [""; 0]);
}

#[test]
fn output_loses_a_generated_value_under_any_secret_name_and_a_token_in_pieces() {
    for (printed, wanted) in [
        (
            r#"{"password": "Xk29fjQ1pz", "api_key":"q8Zr4Tn1Vb7x"}"#,
            r#"{"password": "[hidden]", "api_key":"[hidden]"}"#,
        ),
        ("Authorization: Bearer q9Zr4Tn1Vb7xK2", "Authorization: Bearer [hidden]"),
        ("Server=db;User=sa;Password=Wk29fjQ1pz;", "Server=db;User=sa;Password=[hidden];"),
        ("as made-Ab3dE_f9Gh-1jKl_Mn0p and 7KQ2X-9MZ4P-B8RT3-W6YH5-D2NC7", "as [hidden] and [hidden]"),
    ] {
        assert_eq!(Redactor::default().redact(printed), wanted);
    }
    let code = "token = self.read_token() in x86_64-unknown-linux-gnu at 2026-12-31T10_00_00_123Z-debug-0.log";
    assert_eq!(Redactor::default().redact(code), code);
}

#[test]
fn a_code_in_groups_is_hidden_and_words_of_one_length_are_not() {
    for code in ["uhqd iipz afms vfay", "5703-4874-df51-9d92"] {
        assert_eq!(of_env(&[], &["server", code]).redact(code), "$ARGUMENT");
    }
    for words in ["read that long note", "1024-2048-4096"] {
        assert_eq!(of_env(&[], &["server", words]).redact(words), words);
    }
}

#[test]
fn a_script_loses_its_secrets_and_keeps_its_references() {
    let script = "PGPASSWORD=Vx7Kp2Qw9Zt check -k x7Kp2Qw9 && test $HALFCLOSE_ANSWERED = 0".to_owned();
    let wanted = "PGPASSWORD=$PGPASSWORD check -k $ARGUMENT && test $HALFCLOSE_ANSWERED = 0";
    assert_eq!(Redactor::default().with_scripts([&script]).redact(&script), wanted);
}

#[test]
fn a_secret_is_found_however_a_server_escapes_it() {
    let redactor = of_env(&[("API_KEY", "made \"up\"/é%1\n")], &[]);
    for echo in [r#"made \"up\"\/\u00e9%1\n"#, r#"made \\\"up\\\"/é%%1\\n"#, "made+%22up%22%252F%C3%A9%251%0A"] {
        assert_eq!(redactor.redact(&format!("<{echo}>")), "<$API_KEY>");
    }
}

#[test]
fn a_short_secret_goes_only_where_it_is_one() {
    let redactor = of_env(&[("DB_PASSWORD", "root"), ("TOKEN", "s3cr3t")], &[]);
    let text = r#"DB_PASSWORD=root {"DB_PASSWORD": "root"} /root/x s3cr3t xs3cr3t"#;
    assert_eq!(
        redactor.redact(text),
        r#"DB_PASSWORD=$DB_PASSWORD {"DB_PASSWORD": "$DB_PASSWORD"} /root/x $TOKEN xs3cr3t"#
    );
}

#[test]
fn each_secret_has_a_name_of_its_own() {
    let env = [("TOKEN", "made-up-one"), ("PLAIN", "made-up-two"), ("OTHER", "made-up-three")];
    let args = ["--token", "made-up-four", "--secret", "made-up-two", "sh", "-c", "run --key ${OTHER}"];
    let redactor = of_env(&env, &args);
    assert_eq!(redactor.redact("made-up-one made-up-two made-up-three made-up-four"), "$TOKEN $PLAIN $OTHER $TOKEN_2");
    assert_eq!(redactor.value_of("TOKEN_2"), Some("made-up-four"));
}

#[test]
fn json_keeps_its_shape_whatever_the_secret_looks_like() {
    let redactor = of_env(&[("PIN_KEY", "123456789"), ("AUTH", r#"{"a": "hunter"}"#), ("DAY_KEY", "2025-11-25")], &[]);
    let params = json!({ "pin": 123456789, "all": ["is 123456789", "2025-11-25"] });
    assert_eq!(redactor.redact_json(&params), json!({ "pin": "$PIN_KEY", "all": ["is $PIN_KEY", "2025-11-25"] }));
    assert_eq!(redactor.redact_json(&json!([{ "a": "hunter" }, 1])), json!(["$AUTH", 1]));
}

#[test]
fn a_shell_word_refers_to_the_variable() {
    let redactor = of_env(&[], &["--access-token", "t-123456789"]);
    assert_eq!(redactor.shell_word("it's t-123456789"), r#"'it'\''s '"$ACCESS_TOKEN""#);
    assert_eq!(redactor.shell_word(""), "''");
}

#[test]
fn text_nested_past_the_limit_is_hidden_whole() {
    let nested = format!("token%{}3Dmade-up-0123", "25".repeat(200));
    assert_eq!(shown(&[&nested]), "$SECRET");
}

fn percent_encoded(text: &str) -> String {
    percent_encoding::utf8_percent_encode(text, percent_encoding::NON_ALPHANUMERIC).to_string()
}

const FORMS: [fn(&str) -> String; 7] = [
    |secret| format!("--clientSecret={}", quote(secret)),
    |secret| format!("run --api-key {} ordinary", quote(secret)),
    |secret| json!({ "ordinary": 1, "db": { "password": secret } }).to_string(),
    |secret| format!("X-Api-Key: {secret}"),
    |secret| format!("https://h.test/?a=ordinary&access_token={}", percent_encoded(secret)),
    |secret| format!("postgres://me:{}@db/ordinary", percent_encoded(secret)),
    |secret| format!("Server=ordinary;Password=\"{}\";Port=1", secret.replace('"', "\"\"")),
];

const WRAPPERS: [fn(&str) -> String; 5] = [
    |inner| json!({ "wrapped": [inner], "n": 1 }).to_string(),
    |inner| format!("--config={}", json!({ "wrapped": inner })),
    |inner| format!("sh -c {}", quote(&format!("exec run {}", quote(inner)))),
    |inner| format!("run \"{}\" && true", inner.replace('\\', r"\\").replace('"', "\\\"").replace('$', "\\$")),
    |inner| format!("https://h.test/?next={}&b=2", percent_encoded(inner)),
];

#[test]
fn a_secret_is_found_at_any_depth() {
    let middle =
        proptest::collection::vec(proptest::sample::select(Vec::from_iter("a7/+=@:;&?# '\"\\%$é".chars())), 0..3);
    let forms = (0..FORMS.len(), proptest::collection::vec(0..WRAPPERS.len(), 0..5));
    let config = Config { cases: 300, failure_persistence: None, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::from_seed(RngAlgorithm::ChaCha, &[13; 32]));
    let outcome = runner.run(&(middle, forms), |(middle, (form, wrappers))| {
        let secret = format!("Qmade{}Zup01", String::from_iter(middle));
        let argument = wrappers.iter().fold(FORMS[form](&secret), |inner, wrapper| WRAPPERS[*wrapper](&inner));
        let redactor = of_env(&[], &["server", &argument]);
        for echo in [&argument, &json!([argument]).to_string(), &format!("it is {secret}.")] {
            let shown = redactor.redact(echo);
            prop_assert!(!shown.contains("Qmade") && !shown.contains("Zup01"), "{argument}\n{shown}");
            prop_assert_eq!(shown.contains("ordinary"), echo.contains("ordinary"), "{}\n{}", argument, shown);
        }
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

#[test]
fn a_word_for_cmd_hides_its_operators_and_variables() {
    let words = [r"C:\a\b.exe", "", r"a b\", r#"slow={"k":"a&b"}"#, "%HOME%", r#"a"b"#];
    let quoted =
        [r"C:\a\b.exe", r#""""#, r#""a b\\""#, r#""slow={\"k\":\"a^&b\"}""#, r#"""^%"HOME"^%"""#, r#""a\"b^""#];
    assert_eq!(words.map(quote_for_cmd), quoted);
}

#[test]
fn two_redactors_add_up_and_keep_one_name_for_each_secret() {
    let knowing = |value: &str| Redactor::default().with([&("API_KEY".into(), value.into())]);
    let both = knowing("own-7Kp2Qw9x").and(&knowing("other-3Zt8Lm4v")).and(&knowing("own-7Kp2Qw9x"));
    assert_eq!(both.redact("own-7Kp2Qw9x other-3Zt8Lm4v"), "$API_KEY $API_KEY_2");
    assert_eq!(both.value_of("API_KEY_2"), Some("other-3Zt8Lm4v"));
}

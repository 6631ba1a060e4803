use super::*;

fn words(command: &str) -> Vec<String> {
    command.split(' ').map(|word| word.replace('_', " ")).collect()
}

#[test]
fn the_label_follows_run_and_questions_go_to_the_same_engine() {
    for (before, engine) in [
        ("docker run", "docker"),
        (r"C:\bin\Docker.exe container run", r"C:\bin\Docker.exe"),
        ("/usr/bin/podman --remote -c run --log-level=error run", "/usr/bin/podman --remote -c run --log-level=error"),
        ("env -u A DOCKER=x docker run", "env -u A DOCKER=x docker"),
        ("/bin/halfclose guard --grace 1s -- sudo docker run", "sudo docker"),
    ] {
        let mut command = words(&format!("{before} -i image run"));
        let container = Container::mark(&mut command).unwrap();
        assert_eq!(command.join(" "), format!("{before} --{} -i image run", container.filter));
        assert_eq!(container.engine.join(" "), engine);
        assert_eq!(Container::of_client(&command), Some(container.clone()));
        assert_ne!(Container::mark(&mut command), Some(container));
    }
    for other in [
        "docker exec -i run x",
        "docker compose run x",
        "docker mcp gateway run",
        "proxy docker run x",
        "env A=b proxy docker run x",
        "halfclose guard proxy docker run x",
        "docker",
    ] {
        let mut command = words(other);
        assert_eq!((Container::mark(&mut command), command), (None, words(other)));
    }
}

#[test]
fn a_client_without_our_label_is_known_only_by_its_name() {
    let filter = |command| Container::of_client(&words(command)).map(|container| container.filter);
    assert_eq!(filter("docker run -i --rm --name a.b image").as_deref(), Some(r"name=^a\.b$"));
    assert_eq!(filter("docker run -i --rm image --name other"), None);
}

#[test]
fn a_mount_is_found_however_it_is_spelled() {
    for options in ["-v a:/b", "-iv a:/b", "-va:/b", "--rm --volume=a:/b", "-e A=b_c --mount x", "--new-switch -v a:/b"]
    {
        assert!(has_a_mount(&words(&format!("docker run {options} image"))), "{options}");
    }
    for command in
        ["sh -c exec_docker_run_-e_'A=b_c'_-v_a:/b_image", "proxy podman run -v a:/b x", "docker compose run x"]
    {
        assert!(has_a_mount(&words(command)), "{command}");
    }
    for command in ["docker run -i --rm -e v image -v", "docker run -eHOME=/v --tmpfs /t image", "server -v --mount"] {
        assert!(!has_a_mount(&words(command)), "{command}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_container_that_outlives_its_client_is_stopped_and_removed_and_no_other() {
    let folder = tempfile::tempdir().unwrap();
    let piped = |command: &mut Command| {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        child
    };
    let stand_in = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/engine.py");
    let mut engine = piped(Command::new("python3").arg(stand_in).arg(folder.path()));
    let [ours, other] = [(); 2].map(|()| {
        let mut command = words("run -i image sh -c echo;exec_sleep_600");
        command.insert(0, folder.path().join("docker").display().to_string());
        let container = Container::mark(&mut command).unwrap();
        assert_eq!(container.running().unwrap(), None);
        let mut client = piped(Command::new(&command[0]).args(&command[1..]));
        client.kill().and_then(|()| client.wait()).unwrap();
        container
    });
    let id = ours.running().unwrap();
    assert!(id.is_some());
    assert_eq!(ours.stop(Duration::ZERO).unwrap(), id);
    assert_eq!((ours.stop(Duration::ZERO).unwrap(), ours.id(&["--all"]).unwrap()), (None, id));
    ours.remove().unwrap();
    assert_eq!(ours.id(&["--all"]).unwrap(), None);
    assert!(other.running().unwrap().is_some());
    engine.wait().unwrap();
    assert!(other.running().is_err(), "an engine that is down says nothing about the container");
}

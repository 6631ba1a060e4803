use super::*;

const FOLLOWS_LIFECYCLE: RuleId = follows_lifecycle::RULE.id;

#[test]
fn a_request_before_initialize_is_refused() {
    let asked = || started(Protocol::Lsp).with(|it| it.scenario = Scenario::of([Step::OutOfTurn {}])).request(1);
    asked().refuse(1, -32002, "not yet").passes(FOLLOWS_LIFECYCLE);
    asked().refuse(1, -32601, "no").shows_only("advice none:follows-lifecycle another error before initialize");
    asked().answer(1).shows_only("should none:follows-lifecycle serves before initialize");
    asked().give_up(1).shows_only("should none:follows-lifecycle silent before initialize");
    asked().die(SIGABRT).shows_only("should none:follows-lifecycle exits before initialize");
    asked().skips(FOLLOWS_LIFECYCLE);
}

#[test]
fn a_request_is_refused_after_a_shutdown_that_succeeded() {
    let steps = [Step::HANDSHAKE, Step::Shutdown {}, Step::OutOfTurn {}];
    let told = || lsp().with(|it| it.scenario = Scenario::of(steps)).shutdown(1);
    told().answer(1).request(2).refuse(2, -32600, "too late").passes(FOLLOWS_LIFECYCLE);
    told().answer(1).request(2).answer(2).shows_only("should none:follows-lifecycle serves after shutdown");
    told().refuse(1, -32603, "failed").request(2).answer(2).skips(FOLLOWS_LIFECYCLE);
    told().answer(1).exit(0).skips(FOLLOWS_LIFECYCLE);
}

#[test]
fn only_a_few_messages_may_come_before_the_result_of_initialize() {
    let asks = |method: &str| EventKind::Asked { method: method.into(), answered: true };
    let greeted = || started(Protocol::Lsp).send(0, None, "initialize", true);
    greeted().then(asks("window/showMessageRequest")).answer(0).passes(FOLLOWS_LIFECYCLE);
    greeted().answer(0).then(asks("workspace/configuration")).passes(FOLLOWS_LIFECYCLE);
    greeted().then(asks("workspace/configuration")).answer(0).shows_only("must none:follows-lifecycle early message");
}

//! Reaching the server through a proxy.

use rstest::rstest;

use crate::harness::objects::*;
use crate::harness::{ClosedPort, ControlPlane, Proxy, Scenario};

/// A scenario whose server is still on this machine, under an address that does not count as loopback.
fn remote() -> (Scenario, String) {
    let address = format!("0.0.0.0:{}", ControlPlane::shared().address.port());
    let flags = ["--server", &format!("https://{address}"), "--tls-server-name", "kubernetes.default.svc"];
    (Scenario::new().with_flags(&flags), address)
}

fn create(scenario: &Scenario, environment: &[(&str, &str)]) {
    let update = scenario.kubemeld(&["update", scenario.sandbox.config([config_map("settings")])]);
    environment.iter().fold(update, |update, (name, value)| update.env(name, value)).run().succeeds();
    assert!(scenario.exists(&config_map("settings")));
}

#[rstest]
fn a_named_proxy_serves_loopback_and_outranks_the_environment(#[values(true, false)] by_flag: bool) {
    let (mut scenario, proxy, other) = (Scenario::new(), Proxy::start(), Proxy::start());
    scenario.set_kubeconfig("/clusters/0/cluster/proxy-url", if by_flag { other.url() } else { proxy.url() });
    if by_flag {
        scenario = scenario.with_flags(&["--proxy-url", &proxy.url()]);
    }
    create(&scenario, &[("HTTPS_PROXY", &other.url()), ("NO_PROXY", "127.0.0.1,")]);
    assert!(proxy.greetings().starts_with(&format!("CONNECT {} ", ControlPlane::shared().address)));
    assert_eq!(other.greetings(), "");
}

#[rstest]
#[case::http("http", format!("Basic {}", base64("dana:p@ss")))]
#[case::socks("socks5", "SOCKS5 dana:p@ss".into())]
fn a_proxy_gets_its_login(#[case] scheme: &str, #[case] login: String) {
    let proxy = Proxy::start();
    let url = format!("{scheme}://dana:p%40ss@{}", proxy.address);
    create(&Scenario::new().with_flags(&["--proxy-url", &url]), &[]);
    assert!(proxy.greetings().contains(&login), "{}", proxy.greetings());
}

#[rstest]
#[case::capitals("HTTPS_PROXY", "http://", ("NO_PROXY", ""), true)]
#[case::small_letters_and_no_scheme("https_proxy", "", ("NO_PROXY", ""), true)]
#[case::others_exempt("HTTPS_PROXY", "http://", ("NO_PROXY", "localhost, .corp.test,,<local>,"), true)]
#[case::exempt_by_address("HTTPS_PROXY", "http://", ("no_proxy", "localhost,0.0.0.0,"), false)]
#[case::exempt_by_range("HTTPS_PROXY", "http://", ("NO_PROXY", "0.0.0.0/8"), false)]
#[case::all_exempt("HTTPS_PROXY", "http://", ("NO_PROXY", "*"), false)]
#[case::only_for_plain_http("HTTP_PROXY", "http://", ("NO_PROXY", ""), false)]
fn the_environment_chooses_a_proxy(
    #[case] variable: &str,
    #[case] scheme: &str,
    #[case] exemptions: (&str, &str),
    #[case] used: bool,
) {
    let ((scenario, server), proxy) = (remote(), Proxy::start());
    create(&scenario, &[(variable, &format!("{scheme}{}", proxy.address)), exemptions]);
    assert_eq!(proxy.greetings().starts_with(&format!("CONNECT {server} ")), used);
}

#[test]
fn a_proxy_from_the_environment_does_not_serve_loopback() {
    let proxy = Proxy::start();
    create(&Scenario::new(), &[("HTTPS_PROXY", &proxy.url())]);
    assert_eq!(proxy.greetings(), "");
}

#[rstest]
fn an_unusable_proxy_is_blamed_without_its_password(#[values("http", "socks5", "ftp")] scheme: &str) {
    let port = ClosedPort::reserve();
    let url = format!("{scheme}://dana:hunter2@{}", port.address());
    let outcome = Scenario::new().with_flags(&["--proxy-url", &url, "-vv"]).diff([config_map("settings")]);
    assert!(!outcome.fails_with(&["proxy"]).stderr.contains("hunter2"), "{outcome}");
}

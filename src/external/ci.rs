//! What the environment variables of a CI service say of the job that runs kubemeld.

use url::Url;

/// A longer address is left out, so that twenty of them stay small.
const MAX_ADDRESS_BYTES: usize = 500;

/// The address of a job at each service. A `$NAME` between braces stands for that variable.
const ADDRESSES: [&str; 9] = [
    // GitHub, Gitea and Forgejo
    "{$GITHUB_SERVER_URL}/{$GITHUB_REPOSITORY}/actions/runs/{$GITHUB_RUN_ID}",
    // GitLab
    "{$CI_JOB_URL}",
    "{$BUILDKITE_BUILD_URL}",
    "{$CIRCLE_BUILD_URL}",
    // Azure Pipelines
    "{$SYSTEM_COLLECTIONURI}{$SYSTEM_TEAMPROJECT}/_build/results?buildId={$BUILD_BUILDID}",
    "{$BITBUCKET_GIT_HTTP_ORIGIN}/pipelines/results/{$BITBUCKET_BUILD_NUMBER}",
    "{$DRONE_BUILD_LINK}",
    // Woodpecker
    "{$CI_PIPELINE_URL}",
    // Jenkins, and anyone who wants to name a job
    "{$BUILD_URL}",
];

/// The address of the job that this process is part of, without any login.
pub fn job_address() -> Option<String> {
    address_by(|name| std::env::var(name).ok())
}

fn address_by(variable: impl Fn(&str) -> Option<String>) -> Option<String> {
    let expand = |part: &str| match part.strip_prefix('$') {
        Some(name) => variable(name).filter(|value| !value.is_empty()),
        None => Some(part.to_owned()),
    };
    let text: String =
        ADDRESSES.iter().find_map(|address| address.split(['{', '}']).map(expand).collect())?;
    let mut url = Url::parse(&text).ok()?;
    url.set_username("").ok()?;
    url.set_password(None).ok()?;
    if url.as_str().len() <= MAX_ADDRESS_BYTES { Some(url.into()) } else { None }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("", None)]
    #[case(
        "GITHUB_SERVER_URL=https://git.example.com GITHUB_REPOSITORY=team/shop GITHUB_RUN_ID=7",
        Some("https://git.example.com/team/shop/actions/runs/7")
    )]
    #[case("GITHUB_SERVER_URL=https://git.example.com GITHUB_RUN_ID=7", None)]
    #[case(
        "CI_PIPELINE_URL=https://ci.example.com/1 CI_JOB_URL=https://ci.example.com/2",
        Some("https://ci.example.com/2")
    )]
    #[case("CI_JOB_URL= BUILD_URL=https://me:hunter@ci.example.com/3/", Some("https://ci.example.com/3/"))]
    #[case("BUILD_URL=nowhere", None)]
    fn the_address_comes_from_the_first_service_whose_variables_are_all_set(
        #[case] variables: &str,
        #[case] address: Option<&str>,
    ) {
        let variable = |name: &str| {
            variables.split(' ').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('=')).map(String::from)
        };
        assert_eq!(address_by(variable).as_deref(), address);
    }
}

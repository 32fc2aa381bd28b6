//! Gets temporary credentials through `aws-config`: from a role, SSO, a web identity, a process, a container or EC2.

use std::{
    collections::HashMap,
    error::Error as Cause,
    iter::successors,
    mem,
    sync::{Arc, Mutex},
    time::Duration,
};

use aws_config::{BehaviorVersion, Region};
use aws_credential_types::{
    Credentials,
    provider::{ProvideCredentials, error::CredentialsError},
};
use aws_runtime::env_config::file::EnvConfigFiles;
use aws_smithy_runtime_api::client::{
    http::{HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn},
    orchestrator::{HttpRequest, HttpResponse},
    result::ConnectorError,
};
use bytes::Bytes;
use lakegate_error::{Code, Error, Result, threads::lock};
use object_store::client::HttpClient;

use super::failure::Answer;
use crate::{backend::unanswered, options::Settings};

/// It is long enough for a `credential_process` that waits for a person.
const TIMEOUT: Duration = Duration::from_secs(300);

pub(super) struct SignIn {
    /// For messages, such as "the AWS profile etl".
    pub source: String,
    pub variables: Settings,
    pub files: EnvConfigFiles,
    pub runs_process: bool,
}

impl SignIn {
    pub async fn run(self, region: &str, http: &HttpClient) -> Result<Credentials> {
        let doing = format!("get credentials from {}", self.source);
        let mut environment = HashMap::from_iter(self.variables);
        // It names the S3 server, which must not be sent an identity token.
        environment.remove("AWS_ENDPOINT_URL");
        if let Some(url) = environment.remove("AWS_METADATA_ENDPOINT") {
            environment.entry("AWS_EC2_METADATA_SERVICE_ENDPOINT".into()).or_insert(url);
        }
        // SSO keeps its tokens there.
        environment.extend(std::env::home_dir().map(|home| ("HOME".into(), home.display().to_string())));

        let connector = Connector { http: http.clone(), doing: doing.clone(), last_failure: Arc::default() };
        let last_failure = connector.last_failure.clone();
        // With the region given, the metadata service is not asked for it. The process's own variables are not read.
        let config = aws_config::defaults(BehaviorVersion::latest())
            .env(environment.into())
            .profile_files(self.files)
            .region(Region::new(region.to_owned()))
            .http_client(http_client_fn(move |_, _| SharedHttpConnector::new(connector.clone())))
            .load()
            .await;
        let provider = config.credentials_provider().expect("the loader has its default chain");
        let outcome = tokio::time::timeout(TIMEOUT, provider.provide_credentials()).await;
        outcome.map_err(|_| Error::unavailable(&doing, "no answer came in time"))?.map_err(|error| {
            let invalid = |cause: &str| Error::cannot(Code::InvalidStorageSettings, &doing, cause);
            let root = successors(Some(&error as &dyn Cause), |&cause| cause.source()).last().unwrap_or(&error);
            lock(&last_failure).take().unwrap_or_else(|| match error {
                CredentialsError::InvalidConfiguration(_) => invalid(&root.to_string()),
                // The error quotes what the process printed.
                _ if self.runs_process => invalid("its credential_process failed or printed no keys")
                    .with_hint("run that command by hand to see why"),
                _ => invalid(&root.to_string()).with_hint("if the profile uses SSO, run `aws sso login`"),
            })
        })
    }
}

/// Sends `aws-config`'s requests with the S3 client's proxy, certificates and timeouts, and notes how the last one
/// failed. Its own errors can quote an answer that repeats a token, and do not tell an outage from a refusal.
#[derive(Debug, Clone)]
struct Connector {
    http: HttpClient,
    doing: String,
    last_failure: Arc<Mutex<Option<Error>>>,
}

impl Connector {
    async fn send(self, request: HttpRequest) -> Result<HttpResponse, ConnectorError> {
        let request = request.try_into_http1x().map_err(|cause| ConnectorError::user(cause.into()))?;
        let request = request.map(|body| Bytes::copy_from_slice(body.bytes().unwrap_or_default()).into());
        // It stands if the caller gives up waiting.
        *lock(&self.last_failure) = Some(Error::unavailable(&self.doing, "no answer came in time"));
        let exchange = async {
            let mut response = self.http.execute(request).await?;
            let body = mem::replace(response.body_mut(), Bytes::new().into()).bytes().await?;
            Ok(response.map(|_| body))
        };
        let response = exchange.await.map_err(|cause: object_store::client::HttpError| {
            let cause = object_store::Error::Generic { store: "S3", source: cause.into() };
            *lock(&self.last_failure) =
                Some(unanswered(self.doing.clone(), &cause, "check the network, and try again"));
            ConnectorError::io(cause.into())
        })?;
        let status = response.status();
        *lock(&self.last_failure) = (!status.is_success()).then(|| self.refusal(status.as_u16(), response.body()));
        HttpResponse::try_from(response.map(Into::into)).map_err(|cause| ConnectorError::other(cause.into(), None))
    }

    fn refusal(&self, status: u16, body: &[u8]) -> Error {
        let body = String::from_utf8_lossy(body);
        let answer = Answer::of(status, &body);
        // Its message is left out, since STS repeats the request there when a signature is wrong.
        let cause =
            format!("it was answered with {status}{}", answer.code.map(|it| format!(", {it}")).unwrap_or_default());
        if answer.is_transient() || matches!(answer.code, Some("Throttling" | "IDPCommunicationError")) {
            return Error::unavailable(&self.doing, cause);
        }
        Error::cannot(Code::InvalidStorageSettings, &self.doing, cause)
            .with_hint("check that this identity may assume the role; with SSO, run `aws sso login`")
    }
}

impl HttpConnector for Connector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        HttpConnectorFuture::new(self.clone().send(request))
    }
}

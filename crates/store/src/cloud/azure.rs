//! Azure Blob Storage and Data Lake Storage.

use std::sync::Arc;

use lakegate_error::{Result, error};
use object_store::{
    ClientOptions,
    azure::{AzureConfigKey as Key, MicrosoftAzureBuilder},
};

use super::{Cloud, LONGEST_SILENCE, RETRIES, bucket::CloudBucket, http::Connector, is_on};
use crate::{Bucket, StorageOptions, options::Settings, runtime::Runtime};

const AZURE: Cloud = Cloud {
    name: "Azure",
    prefixes: &["AZURE_"],
    endpoint_variable: "AZURE_STORAGE_ENDPOINT",
    credentials: "AZURE_STORAGE_ACCOUNT_KEY, AZURE_STORAGE_SAS_TOKEN, AZURE_STORAGE_CONNECTION_STRING, a service principal, \
        AZURE_USE_AZURE_CLI=true or AZURE_USE_MANAGED_IDENTITY=true",
    put_if_absent_hint: "use a server that honours If-None-Match, as Azure and Azurite do",
    takes_suffix_ranges: false,
};
const CONNECTION_STRING: &str = "azure_storage_connection_string";
const MANAGED_IDENTITY: &str = "azure_use_managed_identity";
const CREDENTIALS: [Key; 6] =
    [Key::AccessKey, Key::SasKey, Key::Token, Key::ClientSecret, Key::FederatedTokenFile, Key::UseAzureCli];
/// Credentials go to no other host that a URL names.
const DOMAINS: [&str; 4] =
    ["core.windows.net", "core.chinacloudapi.cn", "core.usgovcloudapi.net", "fabric.microsoft.com"];

fn canonical(name: &str) -> Option<String> {
    let name = name.to_ascii_lowercase();
    match name.trim_start_matches("azure_").trim_start_matches("storage_") {
        "connection_string" => Some(CONNECTION_STRING.into()),
        "use_managed_identity" => Some(MANAGED_IDENTITY.into()),
        "account" => Some(Key::AccountName.as_ref().into()),
        "key" => Some(Key::AccessKey.as_ref().into()),
        _ => name.parse::<Key>().ok().map(|key| key.as_ref().into()),
    }
}

fn add_connection_string(text: &str, settings: &mut Settings) {
    let part = |name: &str| {
        text.split(';')
            .find_map(|part| part.trim().split_once('=').filter(|it| it.0.eq_ignore_ascii_case(name)))
            .map(|it| it.1.to_owned())
    };
    let endpoint = part("BlobEndpoint")
        .or_else(|| Some(format!("https://{}.blob.{}", part("AccountName")?, part("EndpointSuffix")?)));
    let parts = [
        (Key::AccountName, part("AccountName")),
        (Key::AccessKey, part("AccountKey")),
        (Key::SasKey, part("SharedAccessSignature")),
        (Key::Endpoint, endpoint),
        (Key::UseEmulator, part("UseDevelopmentStorage")),
    ];
    for (key, value) in parts {
        value.into_iter().for_each(|value| _ = settings.entry(key.as_ref().into()).or_insert(value));
    }
}

/// `name` is a container's, perhaps with its account's host: `lake@shop.dfs.core.windows.net`.
pub(crate) fn connect(name: &str, options: &StorageOptions, runtime: &Arc<Runtime>) -> Result<Arc<dyn Bucket>> {
    let is_credential = |name: &str| {
        [CONNECTION_STRING, MANAGED_IDENTITY].contains(&name) || CREDENTIALS.iter().any(|key| key.as_ref() == name)
    };
    let mut settings = AZURE.settings(options, canonical, is_credential)?;
    settings.remove(CONNECTION_STRING).into_iter().for_each(|text| add_connection_string(&text, &mut settings));
    let (container, host) = name.split_once('@').map_or((name, None), |(container, host)| (container, Some(host)));
    AZURE.check_bucket(container, "az://container/folder")?;
    if let Some(host) = host {
        let (account, domain) = match host.splitn(3, '.').collect::<Vec<_>>()[..] {
            [account, "dfs" | "blob", domain]
                if DOMAINS.contains(&domain) && account.chars().all(char::is_alphanumeric) =>
            {
                (account, domain)
            }
            _ => {
                return Err(error!(
                    InvalidLocation,
                    "an abfss URL has the form abfss://container@account.dfs.core.windows.net/folder"
                ));
            }
        };
        // An endpoint that was set for another account is not this one's.
        if settings.insert(Key::AccountName.as_ref().into(), account.into()).is_some_and(|other| other != account) {
            settings.remove(Key::Endpoint.as_ref());
        }
        settings.entry(Key::Endpoint.as_ref().into()).or_insert_with(|| format!("https://{account}.blob.{domain}"));
    }
    // The client asks the metadata service unless it has one of these whole.
    let has = |key: Key| settings.contains_key(key.as_ref());
    let has_principal =
        has(Key::ClientId) && has(Key::AuthorityId) && (has(Key::ClientSecret) || has(Key::FederatedTokenFile));
    let switches =
        [Key::UseAzureCli.as_ref(), Key::UseEmulator.as_ref(), Key::SkipSignature.as_ref(), MANAGED_IDENTITY];
    if !(has(Key::AccessKey)
        || has(Key::SasKey)
        || has(Key::Token)
        || has_principal
        || switches.iter().any(|it| is_on(&settings, it)))
    {
        return Err(AZURE.no_credentials());
    }
    let is_http = settings.get(Key::Endpoint.as_ref()).is_some_and(|endpoint| endpoint.starts_with("http://"));
    let mut builder = MicrosoftAzureBuilder::new()
        .with_client_options(ClientOptions::new().with_timeout_disabled().with_allow_http(is_http))
        .with_http_connector(Connector { longest_silence: LONGEST_SILENCE })
        .with_retry(RETRIES);
    for (key, value) in settings.iter().filter_map(|(name, value)| Some((name.parse().ok()?, value))) {
        builder = builder.with_config(key, value);
    }
    let client = builder.with_container_name(container).build().map_err(|cause| AZURE.unusable(cause))?;
    let url = format!("{}://{name}", if host.is_some() { "abfss" } else { "az" });
    Ok(Arc::new(CloudBucket::new(&AZURE, url, client, runtime)))
}

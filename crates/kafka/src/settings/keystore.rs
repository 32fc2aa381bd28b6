//! Java's stores of certificates and keys. A store's content says which kind it is, so its `type` is not read.

use base64::{Engine, engine::general_purpose::STANDARD};
use bytes::Buf;
use lakegate::{Result, error};

use super::given::UserSettings;

const JKS_MAGIC: [u8; 4] = [0xFE, 0xED, 0xFE, 0xED];
const JKS_KEY_ENTRY: u32 = 1;

fn read(key: &str, path: &str) -> Result<Vec<u8>> {
    std::fs::read(path)
        .map_err(|cause| error!(InvalidKafkaSettings, "{key} cannot be read: {path}: {cause}", key, path, cause))
}

fn as_pem(store: &[u8]) -> Option<&str> {
    str::from_utf8(store).ok().filter(|text| text.contains("-----BEGIN "))
}

/// Takes the `ssl.truststore.*` settings, and returns the store's certificates as PEM.
pub fn take_truststore(given: &mut UserSettings) -> Result<Option<String>> {
    given.remove("ssl.truststore.type");
    let password = given.remove("ssl.truststore.password");
    let Some(path) = given.remove("ssl.truststore.location") else {
        let alone = || error!(InvalidKafkaSettings, "ssl.truststore.password is given without ssl.truststore.location");
        return password.map_or(Ok(None), |_| Err(alone()));
    };
    let store = read("ssl.truststore.location", &path)?;
    if let Some(pem) = as_pem(&store) {
        return Ok(Some(pem.to_owned()));
    }
    let certificates = match store.strip_prefix(&JKS_MAGIC) {
        Some(entries) => jks_certificates(entries),
        None => pkcs12_certificates(&store, &password.unwrap_or_default()),
    };
    let certificates = certificates.filter(|found| !found.is_empty()).ok_or_else(|| {
        error!(InvalidKafkaSettings, "no certificate can be read from the truststore {path}", path).with_hint(format!(
            "check ssl.truststore.password, or give ssl.ca.location a file made by: keytool -list -rfc -keystore {path}"
        ))
    })?;
    Ok(Some(certificates.iter().map(|der| pem(der)).collect()))
}

/// librdkafka reads a PKCS12 keystore itself.
pub fn unpack_keystore(given: &mut UserSettings) -> Result<()> {
    const LOCATION: &str = "ssl.keystore.location";
    given.remove("ssl.keystore.type");
    let Some(path) = given.get(LOCATION).cloned() else { return Ok(()) };
    let store = read(LOCATION, &path)?;
    if store.starts_with(&JKS_MAGIC) {
        return Err(error!(UnsupportedSetting, "a private key cannot be read from the JKS keystore {path}", path)
            .with_hint(format!("convert it: keytool -importkeystore -srckeystore {path} -destkeystore client.p12")));
    }
    if as_pem(&store).is_some() {
        given.remove(LOCATION);
        given.extend(["ssl.certificate.location", "ssl.key.location"].map(|key| (key.to_owned(), path.clone())));
    }
    Ok(())
}

fn pem(der: &[u8]) -> String {
    let lines: String = der.chunks(48).map(|line| STANDARD.encode(line) + "\n").collect();
    format!("-----BEGIN CERTIFICATE-----\n{lines}-----END CERTIFICATE-----\n")
}

fn pkcs12_certificates(store: &[u8], password: &str) -> Option<Vec<Vec<u8>>> {
    let parsed = openssl::pkcs12::Pkcs12::from_der(store).ok()?.parse2(password).ok()?;
    parsed.cert.into_iter().chain(parsed.ca.into_iter().flatten()).map(|it| it.to_der().ok()).collect()
}

/// JKS does not encrypt certificates. As in Java, a key's own certificate is trusted too, and not the rest of its chain.
fn jks_certificates(mut store: &[u8]) -> Option<Vec<Vec<u8>>> {
    /// Takes bytes that come after their length, which is `width` bytes wide.
    fn field<'a>(store: &mut &'a [u8], width: usize) -> Option<&'a [u8]> {
        let length = store.try_get_uint(width).ok()?;
        store.split_off(..usize::try_from(length).ok()?)
    }
    let (_version, entries) = (store.try_get_u32().ok()?, store.try_get_u32().ok()?);
    let mut certificates = Vec::new();
    for _ in 0..entries {
        let (kind, _alias, _date) = (store.try_get_u32().ok()?, field(&mut store, 2)?, store.try_get_u64().ok()?);
        let chain = match kind {
            JKS_KEY_ENTRY => field(&mut store, 4).and_then(|_key| store.try_get_u32().ok())?,
            _ => 1,
        };
        for index in 0..chain {
            let (_format, der) = (field(&mut store, 2)?, field(&mut store, 4)?);
            certificates.extend((index == 0).then(|| der.to_vec()));
        }
    }
    Some(certificates)
}

//! Who is calling, and what they may do.

use std::sync::Arc;

use axum::http::{HeaderMap, header::AUTHORIZATION};
use lakegate::{Result, error};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::{
    config::{Role, TokenConfig, secret},
    warehouse::{TableName, TablePattern},
};

const SHORTEST_SECRET: usize = 16;

pub struct Token {
    /// The identity in the record of decisions.
    pub name: String,
    digest: [u8; 32],
    roles: Vec<Role>,
    tables: Vec<TablePattern>,
}

impl Token {
    pub fn has(&self, role: Role) -> bool {
        self.roles.contains(&role) || self.roles.contains(&Role::Admin)
    }

    pub fn sees(&self, table: &TableName) -> bool {
        self.tables.iter().any(|pattern| pattern.matches(table))
    }

    pub fn require(&self, role: Role) -> Result<()> {
        if self.has(role) {
            return Ok(());
        }
        Err(error!(RoleRequired, "the token {token} does not have the role {role}", token = self.name, role))
    }

    /// The table that a route names. The answer for one that is not the token's does not show whether it exists.
    pub fn table(&self, role: Role, name: &str) -> Result<TableName> {
        self.require(role)?;
        let table = name.parse()?;
        if !self.sees(&table) {
            return Err(error!(
                TableNotAllowed,
                "{table} is not among the tables of the token {token}",
                table,
                token = self.name
            ));
        }
        Ok(table)
    }
}

pub struct Tokens(Vec<Arc<Token>>);

impl Tokens {
    pub fn configured(configs: &[TokenConfig]) -> Result<Self> {
        let mut tokens: Vec<Arc<Token>> = Vec::new();
        for TokenConfig { name, secret_env, roles, tables } in configs {
            let secret = secret(secret_env, &format!("the token {name}"))?;
            if secret.len() < SHORTEST_SECRET || !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
                let rule = format!("at least {SHORTEST_SECRET} ASCII characters and no space");
                return Err(error!(InvalidConfiguration, "the secret in {secret_env} must have {rule}")
                    .with_hint("make one with `openssl rand -hex 24`"));
            }
            let digest = Sha256::digest(secret).into();
            if let Some(twin) = tokens.iter().find(|token| token.digest == digest) {
                return Err(error!(
                    InvalidConfiguration,
                    "the tokens {other} and {name} have the same secret",
                    other = twin.name,
                    name
                ));
            }
            tokens.push(Arc::new(Token { name: name.clone(), digest, roles: roles.clone(), tables: tables.clone() }));
        }
        Ok(Self(tokens))
    }

    /// One token that may do everything, and its secret.
    pub fn generated() -> (Self, String) {
        let secret = format!("{:032x}", rand::random::<u128>());
        let (digest, tables) = (Sha256::digest(&secret).into(), vec![TablePattern::all()]);
        (Self(vec![Arc::new(Token { name: "admin".into(), digest, roles: vec![Role::Admin], tables })]), secret)
    }

    /// The token in a request's `Authorization` header.
    pub fn authenticate(&self, headers: &HeaderMap) -> Result<Arc<Token>> {
        let header = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let Some((_, secret)) = header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) else {
            let error = error!(Unauthenticated, "this route needs a token");
            return Err(error.with_hint("send the header `Authorization: Bearer SECRET`"));
        };
        let digest = Sha256::digest(secret.trim());
        let found = self.0.iter().find(|token| token.digest.ct_eq(&digest).into());
        found.cloned().ok_or_else(|| error!(Unauthenticated, "the token is not known"))
    }
}

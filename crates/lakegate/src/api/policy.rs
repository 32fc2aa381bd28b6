//! Showing and changing a table's policy.

use lakegate_rules::{Environment, Evolution, Layer, OnViolation, Policy, Properties, Setting, Validation};
use serde::Serialize;

use super::{readers::TEXTS, request::request};
use crate::{
    Code, Error, Result, Table, TableHandle,
    alter::{ChangeOptions, ChangeReport, set_properties},
};

request! {
    /// Changes table properties. With none to set or remove, it only asks for the policy.
    pub struct PolicyRequest {
        /// The properties to set.
        pub set: Vec<(String, String)>,
        /// The properties to remove.
        pub unset: Vec<String> = TEXTS,
        /// Who asks.
        pub options: ChangeOptions,
    }
}

/// In JSON, the keys of both parts are in one object.
#[derive(Debug, Clone, Serialize)]
pub struct PolicyReport {
    /// The change, if one was asked for.
    #[serde(flatten)]
    pub change: Option<ChangeReport>,
    /// The policy afterwards. It is missing only if a change left an unreadable policy unreadable.
    #[serde(flatten)]
    pub policy: Option<PolicyView>,
}

/// The policy in force.
#[derive(Debug, Clone, Serialize)]
pub struct PolicyView {
    /// Who may change the schema.
    pub evolution: Evolution,
    /// Whether an invalid value is a violation or is rescued.
    pub validation: Validation,
    /// What a batch does with an invalid record.
    pub on_violation: OnViolation,
    /// The most columns that the schema may have.
    pub max_columns: usize,
    /// Whether an approval needs a ticket.
    pub require_ticket: bool,
    /// The layer that presets the policy.
    pub layer: Option<Layer>,
    /// The environment that presets the policy.
    pub environment: Option<Environment>,
    /// Every setting, and where its value comes from.
    pub settings: Vec<Setting>,
    /// The table's properties, as stored.
    pub properties: Properties,
}

impl PolicyView {
    /// The policy of this version of a table.
    pub fn of(table: &Table) -> Result<Self> {
        let (policy, properties) = (table.policy()?, table.metadata().properties.clone());
        Ok(Self {
            evolution: policy.evolution,
            validation: policy.validation,
            on_violation: policy.on_violation_for_batches(),
            max_columns: policy.max_columns,
            require_ticket: policy.require_ticket,
            layer: policy.layer,
            environment: policy.environment,
            settings: Policy::explain(&properties).map_err(Error::coded(Code::UnreadablePolicy))?,
            properties,
        })
    }
}

impl TableHandle {
    /// The policy, after any change that is asked for.
    pub fn policy(&self, PolicyRequest { set, unset, options }: PolicyRequest) -> Result<PolicyReport> {
        let asks_change = !(set.is_empty() && unset.is_empty());
        let change = asks_change.then(|| set_properties(self, &set, &unset, &options.or_os_user())).transpose()?;
        let policy = match PolicyView::of(&Table::open(self)?) {
            Err(error) if asks_change && error.code() == Code::UnreadablePolicy => None,
            policy => Some(policy?),
        };
        Ok(PolicyReport { change, policy })
    }
}

//! The OpenAPI document: what all routes share, and the options of the library's requests. Each handler has the rest.

use std::{marker::PhantomData, sync::Arc};

use lakegate::{Code, object_schema};
use lakegate_error::ErrorKeys;
use utoipa::{
    IntoParams, OpenApi as _, PartialSchema, ToSchema,
    openapi::{
        Content, OpenApi, Paths, Ref, RefOr, Required, ResponseBuilder,
        path::{Operation, Parameter, ParameterBuilder, ParameterIn},
        request_body::RequestBodyBuilder,
        security::{Http, HttpAuthScheme, SecurityScheme},
    },
};
use utoipa_axum::router::UtoipaMethodRouter;

use crate::{app::App, failure::status_of, options::Offered};

type Route = UtoipaMethodRouter<Arc<App>>;

#[derive(utoipa::OpenApi)]
#[openapi(
    info(title = "lakegate", description = "The routes under /delta-sharing follow the Delta Sharing protocol, and are not listed here."),
    security(("token" = [])),
    components(schemas(ErrorKeys)),
)]
struct Head;

/// The query string of a route that takes `R`.
pub struct Query<R>(PhantomData<R>);

impl<R: Offered> IntoParams for Query<R> {
    fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        let parameter = |key: &lakegate::Key| {
            let named = ParameterBuilder::new().name(key.name).parameter_in(ParameterIn::Query);
            named.description(Some(key.description)).schema(Some(key.schema())).build()
        };
        R::offered_keys().iter().map(parameter).collect()
    }
}

/// Says that the route takes `R` as a JSON object.
pub fn with_json_body<R: Offered>(mut route: Route) -> Route {
    let content = Content::new(Some(object_schema(&R::offered_keys())));
    let body = RequestBodyBuilder::new().content("application/json", content).build();
    operations(&mut route.1).for_each(|(_, operation)| operation.request_body = Some(body.clone().into()));
    route
}

pub fn document(routes: OpenApi) -> OpenApi {
    let mut document = Head::openapi().merge_from(routes);
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", bearer);
    for (path, operation) in operations(&mut document.paths) {
        add_path_parameters(path, operation);
        if let Some(RefOr::T(done)) = operation.responses.responses.get_mut("200") {
            done.description = "Done".into();
        }
        if operation.security.is_none() {
            add_failures(path, operation);
        }
    }
    document
}

fn operations(paths: &mut Paths) -> impl Iterator<Item = (&str, &mut Operation)> {
    paths.paths.iter_mut().filter_map(|(path, item)| Some((path.as_str(), item.get.as_mut().or(item.post.as_mut())?)))
}

fn add_path_parameters(path: &str, operation: &mut Operation) {
    let all =
        [("name", "The table, as in dwd.orders.", String::schema()), ("id", "The proposal's number.", u64::schema())];
    let parameters = all.into_iter().filter(|(name, ..)| path.contains(&format!("{{{name}}}"))).map(
        |(name, description, schema)| {
            let named = ParameterBuilder::new().name(name).parameter_in(ParameterIn::Path).required(Required::True);
            named.description(Some(description)).schema(Some(schema)).build().into()
        },
    );
    operation.parameters.get_or_insert_default().splice(..0, parameters);
}

/// A response for each status that the route can fail with, which lists the codes that have this status.
fn add_failures(path: &str, operation: &mut Operation) {
    let (reads_storage, has_body) = (path.starts_with("/v1/tables"), operation.request_body.is_some());
    let groups: [(bool, &[u16]); 5] = [
        (true, &[401, 429]),
        (operation.description.is_some(), &[403]),
        (reads_storage, &[400, 409, 500, 503]),
        (path.contains("{name}"), &[404]),
        (has_body, &[408, 413, 415]),
    ];
    let failure = |description: String| {
        let content = Content::new(Some(Ref::from_schema_name(ErrorKeys::name())));
        ResponseBuilder::new().description(description).content("application/json", content).into()
    };
    let responses = &mut operation.responses.responses;
    for status in groups.into_iter().filter(|(applies, _)| *applies).flat_map(|(_, statuses)| statuses) {
        let codes: Vec<_> =
            Code::ALL.iter().filter(|code| status_of(**code) == *status).map(|code| code.name()).collect();
        responses
            .insert(status.to_string(), failure(format!("A failure with one of these codes: {}", codes.join(", "))));
    }
    responses.insert("default".into(), failure("A failure".into()));
}

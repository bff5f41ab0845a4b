//! Asks an MCP client's user to approve a call.
//!
//! In a session, the server sends `elicitation/create` and waits. In the stateless revision it answers with the
//! question, and the client sends its call again with the reply. An outermost call has done nothing by then, so it ends,
//! and the database lets any node take the reply. A nested call's caller has, so that waits in this node's memory.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use rmcp::model::{
    BooleanSchema, CallToolRequestParams, ClientResult, ElicitRequest, ElicitRequestParams,
    ElicitationAction, ElicitationSchema, GetExtensions, InputRequest, InputRequiredResult,
    PrimitiveSchemaDefinition, ProtocolVersion, RequestId, ServerJsonRpcMessage, ServerRequest,
};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::DropGuard;
use toolcell::{
    Approval, Arguments, Call, CallOptions, CancellationToken, Catalog, Digest, Error, ErrorKind, Output,
};
use toolcell_catalog::internal::json::canonical;
use toolcell_catalog::internal::{
    ApprovalExt, CallExt, CatalogExt, Erasure, MAX_APPROVAL_WAIT, Share, approval_question,
};
use toolcell_store::Store;
use toolcell_store::internal::ApprovalsExt;

use super::Context;
use crate::caller::CallerScope;

/// The key of the question among a result's input requests.
pub(super) const QUESTION: &str = "approval";
/// The field of the form with which a person approves a tool for the rest of a script.
const REST_OF_SCRIPT: &str = "rest_of_script";
/// How the `requestState` of a call that waits in memory begins. Any other is the id of a stored approval.
const WAITING: &str = "waiting-";
/// Longer arguments fit no client's dialog, and a person must see all of them, so they are left to the API.
const MAX_ASKED_ARGUMENTS: usize = 64 << 10;
/// The official stateless clients give up after this many replies for one call, and the model would then never learn
/// what the call had done. Further questions are left to the API.
const MAX_REPLIES: usize = 10;

/// What a server needs to ask its clients.
pub(crate) struct Questions {
    is_on: bool,
    store: Option<Store>,
    waiting: Mutex<HashMap<String, Waiting>>,
}

/// How a request to call a tool ends.
pub(super) enum Step {
    Done(Result<Output, Error>),
    Asked(InputRequiredResult),
}

/// A call whose questions come to the request that is waiting for it.
pub(super) struct AskingCall {
    pub catalog: Catalog,
    /// A hash of the caller, the tool and the arguments, all of which a reply must repeat.
    owner: Digest,
    running: BoxFuture<'static, Result<Output, Error>>,
    questions: mpsc::UnboundedReceiver<Question>,
    /// How many times a stateless client has sent the call again with a reply.
    replies: usize,
    cancellation: CancellationToken,
    _share: Share,
}

struct Question {
    call: Call,
    reply: oneshot::Sender<Approval>,
}

struct Waiting {
    call: AskingCall,
    question: Question,
    _expiry: DropGuard,
}

/// Marks a question with the request that it belongs to, so that it goes out on that request's stream.
#[derive(Clone)]
struct AskedDuring(RequestId);

/// The request during which the server sends this message, if it is a question.
pub(crate) fn asked_during(message: &ServerJsonRpcMessage) -> Option<&RequestId> {
    let ServerJsonRpcMessage::Request(request) = message else { return None };
    request.request.extensions().get().map(|AskedDuring(id)| id)
}

impl AskingCall {
    pub fn new(
        catalog: &Catalog,
        name: &str,
        arguments: Arguments,
        options: CallOptions,
        view: &CallerScope,
    ) -> Self {
        let (sender, questions) = mpsc::unbounded_channel();
        let cancellation = CancellationToken::new();
        let options = options.cancellation(cancellation.clone()).approver(move |call: Call| {
            let (reply, answer) = oneshot::channel();
            if call.arguments_json().len() <= MAX_ASKED_ARGUMENTS {
                let _ = sender.send(Question { call, reply });
            }
            answer.map(|answer| answer.unwrap_or_else(|_| Approval::unanswered()))
        });
        let mut share = view.budgets.bodies.share(view.tenant());
        share.set(arguments.as_str().len());
        let owner = owner(view, name, &arguments);
        let (owned, name) = (catalog.clone(), name.to_owned());
        let running = async move { owned.call_named(&name, arguments, options).await }.boxed();
        Self { catalog: catalog.clone(), owner, running, questions, replies: 0, cancellation, _share: share }
    }
}

impl Questions {
    pub fn new(is_on: bool, store: Option<Store>) -> Arc<Self> {
        Arc::new(Self { is_on, store, waiting: Mutex::default() })
    }

    /// Whether a call of this name could have a question that the client can put to its user.
    pub(super) fn may_ask(&self, catalog: &Catalog, name: &str, context: &Context) -> bool {
        let can_elicit = || {
            context.client_capabilities().and_then(|it| it.elicitation).is_some_and(|it| it.supports_form())
        };
        self.is_on && catalog.may_need_approval(name) && can_elicit()
    }

    /// Drops the waiting calls of an erased tenant or user.
    pub fn erase(&self, erasure: Erasure) {
        let is_covered = |call: &Call| erasure.covers(call.scope().tenant().as_str(), call.user());
        let erased = Vec::from_iter(self.waiting.lock().extract_if(|_, it| is_covered(&it.question.call)));
        drop(erased);
    }

    /// Gives a waiting call the request's reply, and returns that call. Returns `None` if the request is a new call.
    pub(super) fn resume(
        &self,
        request: &CallToolRequestParams,
        arguments: &Arguments,
        view: &CallerScope,
    ) -> Option<Result<AskingCall, Error>> {
        let state = request.request_state.as_ref().filter(|state| state.starts_with(WAITING))?;
        let owner = owner(view, &request.name, arguments);
        let mut waiting = self.waiting.lock();
        let is_owners = waiting.get(state).is_some_and(|it| it.call.owner == owner);
        let Some(Waiting { call, question, .. }) = is_owners.then(|| waiting.remove(state)).flatten() else {
            let message = "no call waits here for this reply, so the tool that needed approval has not run. The question \
                           has expired, was answered, was for other arguments, or was another node's.";
            return Some(Err(Error::new(ErrorKind::ApprovalRequired, message)));
        };
        let is_for_script = reply_in(request).is_some_and(|reply| reply["content"][REST_OF_SCRIPT] == true);
        let _ = question.reply.send(
            decision(&question.call, is_accepted(request) == Some(true), None).for_script(is_for_script),
        );
        Some(Ok(call))
    }

    /// Runs a call until it ends, or until the stateless client must be sent a question.
    pub(super) async fn drive(
        self: &Arc<Self>,
        mut call: AskingCall,
        request: &CallToolRequestParams,
        context: &Context,
    ) -> Step {
        let has_session = context.protocol_version().is_none_or(|it| it < ProtocolVersion::V_2026_07_28);
        call.replies += usize::from(request.request_state.is_some());
        let mut stored_question = None;
        // The call goes on being polled while a question is open, so that it can be cancelled or give up.
        let mut open: Option<BoxFuture<()>> = None;
        loop {
            let question = tokio::select! {
                biased;
                outcome = &mut call.running => {
                    let id = outcome.as_ref().err().and_then(Error::approval_id);
                    return match stored_question.zip(id) {
                        Some((question, id)) => Step::Asked(input_required(question, id.to_owned())),
                        None => Step::Done(outcome),
                    };
                }
                () = context.ct.cancelled(), if !call.cancellation.is_cancelled() => {
                    call.cancellation.cancel();
                    continue;
                }
                Some(()) = futures_util::future::OptionFuture::from(open.as_mut()) => {
                    open = None;
                    continue;
                }
                Some(question) = call.questions.recv(), if open.is_none() => question,
            };
            // The tool that started the call may have cancelled it while an earlier question was open.
            if question.reply.is_closed() {
                continue;
            }
            open = Some(match self.store.as_ref().filter(|_| !question.call.is_nested()) {
                _ if has_session => elicit(question, context).boxed(),
                Some(store) => {
                    stored_question = Some(form(&question.call));
                    answer_from_store(question, store, request).boxed()
                }
                None if call.replies >= MAX_REPLIES => continue,
                None => return Step::Asked(self.keep_waiting(call, question)),
            });
        }
    }

    fn keep_waiting(self: &Arc<Self>, call: AskingCall, question: Question) -> InputRequiredResult {
        let state = format!("{WAITING}{}", uuid::Uuid::new_v4().simple());
        let asked = input_required(form(&question.call), state.clone());
        let taken = CancellationToken::new();
        tokio::spawn(taken.clone().run_until_cancelled_owned(expire(Arc::downgrade(self), state.clone())));
        self.waiting.lock().insert(state, Waiting { call, question, _expiry: taken.drop_guard() });
        asked
    }
}

async fn expire(questions: Weak<Questions>, state: String) -> Option<()> {
    tokio::time::sleep(MAX_APPROVAL_WAIT).await;
    let expired = questions.upgrade()?.waiting.lock().remove(&state);
    expired.map(drop)
}

/// A client that fails to ask leaves the question unanswered, and so to the API.
async fn elicit(Question { call, reply }: Question, context: &Context) {
    let mut request = ServerRequest::ElicitRequest(form(&call));
    request.extensions_mut().insert(AskedDuring(context.id.clone()));
    if let Ok(ClientResult::ElicitResult(result)) = context.peer.send_request(request).await {
        let is_for_script = result.content.is_some_and(|content| content[REST_OF_SCRIPT] == true);
        let _ = reply.send(
            decision(&call, result.action == ElicitationAction::Accept, None).for_script(is_for_script),
        );
    }
}

/// Takes the request's reply if it is to this very call, or else stores the call so that its error has an id.
async fn answer_from_store(
    Question { call, reply }: Question,
    store: &Store,
    request: &CallToolRequestParams,
) {
    let answer = match request.request_state.as_ref().zip(is_accepted(request)) {
        Some((id, is_accepted)) if store.take_answered(&call, id, is_accepted).await.unwrap_or(false) => {
            decision(&call, is_accepted, Some(id.clone()))
        }
        Some((_, false)) => decision(&call, false, None),
        _ => store.clone().approval(call).await,
    };
    let _ = reply.send(answer);
}

fn reply_in(request: &CallToolRequestParams) -> Option<&Value> {
    request.input_responses.as_ref()?.get(QUESTION)
}

fn is_accepted(request: &CallToolRequestParams) -> Option<bool> {
    Some(reply_in(request)?["action"] == "accept")
}

fn decision(call: &Call, is_granted: bool, id: Option<String>) -> Approval {
    Approval::decided(is_granted, call.user().or(call.key_id()).unwrap_or("client").to_owned(), id)
}

/// Accepting the form is the approval. It has a field only for a script's call.
fn form(call: &Call) -> ElicitRequest {
    let title = format!("Also allow this script's other calls of '{}'", call.tool().name());
    let field = || PrimitiveSchemaDefinition::Boolean(BooleanSchema::new().title(title).with_default(false));
    let fields = call.calling_script().map(|_| (REST_OF_SCRIPT.to_owned(), field()));
    let requested_schema = ElicitationSchema::new(fields.into_iter().collect());
    ElicitRequest::new(ElicitRequestParams::FormElicitationParams {
        meta: None,
        message: approval_question(call),
        requested_schema,
    })
}

fn input_required(question: ElicitRequest, state: String) -> InputRequiredResult {
    InputRequiredResult::new(
        Some([(QUESTION.to_owned(), InputRequest::Elicitation(question))].into()),
        Some(state),
    )
}

fn owner(view: &CallerScope, tool: &str, arguments: &Arguments) -> Digest {
    let (scope, arguments) = (view.scope.id(), arguments.as_str());
    let caller = json!([
        scope.tenant().as_str(),
        scope.env().as_str(),
        view.key_id.as_deref(),
        view.user.as_deref(),
        tool
    ]);
    // Sorting large arguments would hold up the executor, and a client repeats them as it wrote them.
    let arguments = Digest::of(if arguments.len() <= MAX_ASKED_ARGUMENTS {
        canonical(arguments)
    } else {
        arguments.to_owned()
    });
    Digest::of(format!("{caller}{arguments}"))
}

# What Toolcell does not offer. An entry that starts to pass fails the test, as any other failure does.
# `scenario:check` excuses one check, and the scenario's others must pass.
server:
  # No prompts: a plugin gives tools and context providers, and the latter are resources.
  - prompts-list
  - prompts-get-simple
  - prompts-get-with-args
  - prompts-get-embedded-resource
  - prompts-get-with-image
  - caching:sep-2549-prompts-list-caching-hints

  # No completion: a plugin has no way to suggest arguments.
  - completion-complete

  # No sampling, elicitation or roots: a call runs to its end without asking the client for input.
  - input-required-result-basic-elicitation
  - input-required-result-basic-sampling
  - input-required-result-basic-list-roots
  - input-required-result-request-state
  - input-required-result-multiple-input-requests
  - input-required-result-multi-round
  - input-required-result-missing-input-response
  - input-required-result-non-tool-request
  - input-required-result-result-type
  - input-required-result-tampered-state
  - input-required-result-capability-check
  - input-required-result-ignore-extra-params

  # So no tool needs a capability of the client's, and none can be refused for the lack of one.
  - server-stateless:sep-2575-server-rejects-undeclared-capability
  - server-stateless:sep-2575-missing-capability-http-400

  # No tasks, which are an extension: a call is answered on its own request, within its time limit.
  - tasks-lifecycle
  - tasks-capability-negotiation
  - tasks-wire-fields
  - tasks-request-state-removal
  - tasks-mrtr-input
  - tasks-request-headers
  - tasks-dispatch-and-envelope
  - tasks-required-task-error
  - tasks-mrtr-composition

  # No `allOf` at the root of a tool's parameters: Anthropic's API refuses a whole request over one such tool,
  # so Toolcell refuses the plugin. Below the root it is kept.
  - json-schema-2020-12:sep-2106-composition-keywords-preserved

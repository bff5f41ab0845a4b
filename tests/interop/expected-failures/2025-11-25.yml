# What Toolcell does not offer. An entry that starts to pass fails the test, as any other failure does.
server:
  # No prompts: a plugin gives tools and context providers, and the latter are resources.
  - prompts-list
  - prompts-get-simple
  - prompts-get-with-args
  - prompts-get-embedded-resource
  - prompts-get-with-image

  # No completion: a plugin has no way to suggest arguments.
  - completion-complete

  # No sampling: a plugin cannot reach the client's model.
  - tools-call-sampling

  # No elicitation: a plugin cannot put questions to the user.
  - tools-call-elicitation
  - elicitation-sep1034-defaults
  - elicitation-sep1330-enums

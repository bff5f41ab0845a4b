// Bytes that came beside a tool's result.

export class Attachment {
  #bytes;

  constructor(mediaType, bytes) {
    this.media_type = mediaType;
    this.size = bytes.length;
    this.#bytes = bytes;
  }

  get bytes() {
    return this.#bytes;
  }

  /** The bytes in base64. */
  get data() {
    return this.#bytes.toBase64();
  }

  text() {
    return new TextDecoder().decode(this.#bytes);
  }
}

/** Adds attachments to a result. One that is no object, or has `attachments` of its own, is wrapped in `{result}`. */
export function withAttachments(value, listed) {
  const attachments = listed.map(([mediaType, bytes]) => new Attachment(mediaType, bytes));
  const hasRoom = value?.constructor === Object && !("attachments" in value);
  return Object.assign(hasRoom ? value : { result: value }, { attachments });
}

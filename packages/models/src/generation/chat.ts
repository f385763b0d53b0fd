import { CustosError, FormatError } from '@custos/core';
import { messageOf } from '@custos/core/backend';
import { Template } from '@huggingface/jinja';
import { tokenText } from '../checkpoint/tokenizer-files.js';
import { redirectStrips, STRIPS } from './strips.js';

export interface ChatMessage {
  /** Mostly `system`, `user` or `assistant`. */
  readonly role: string;
  readonly content?: string | null | undefined;
  /** What else the template reads, such as `tool_calls`. */
  readonly [other: string]: unknown;
}

type Json = Readonly<Record<string, unknown>>;

/** @internal Turns messages into the text that the model was trained on. */
export class ChatTemplate {
  readonly #sources: ReadonlyMap<string, string>;
  readonly #tokens: Json;

  /** `file` is the text of `chat_template.jinja`, which wins over the tokenizer's config. */
  constructor(
    private readonly model: string,
    file: string | undefined,
    config: Json,
  ) {
    const stored = (file ?? config.chat_template ?? []) as string | { name: string; template: string }[];
    if (typeof stored !== 'string' && !Array.isArray(stored))
      throw new FormatError(`${model}: chat_template in tokenizer_config.json must be a text or a list`);
    this.#sources = new Map(
      typeof stored === 'string' ? [['default', stored]] : stored.map(({ name, template }) => [name, template]),
    );
    const names = Object.keys(config).filter((key) => key.endsWith('_token') && tokenText(config[key]) !== undefined);
    this.#tokens = Object.fromEntries(names.map((key) => [key, tokenText(config[key])]));
  }

  render(operation: string, messages: readonly ChatMessage[], variables: Json = {}): string {
    const source = (variables.tools ? this.#sources.get('tool_use') : undefined) ?? this.#sources.get('default');
    if (source === undefined)
      throw new CustosError(`${operation}: ${this.model} has no chat template, so give the prompt as text`);
    messages.forEach((message: ChatMessage | null, i) => {
      const hasContent = typeof message?.content === 'string' || (!message?.content && message?.tool_calls);
      if (typeof message?.role !== 'string' || !hasContent)
        throw new CustosError(`${operation}: message ${i} needs a role and a content, both as text`);
    });
    try {
      // As in Transformers: Jinja reads any end of a line as \n, and templates test these two against none.
      const defaults = { ...this.#tokens, add_generation_prompt: true, tools: null, documents: null };
      const given = Object.entries(variables).filter(([, value]) => value !== undefined);
      const template = new Template(source.replace(/\r\n?/g, '\n'));
      redirectStrips(template.parsed);
      return template.render({ ...defaults, ...Object.fromEntries(given), ...STRIPS, messages });
    } catch (error) {
      throw new CustosError(`${operation}: the chat template of ${this.model} says: ${messageOf(error)}`, {
        cause: error,
      });
    }
  }
}

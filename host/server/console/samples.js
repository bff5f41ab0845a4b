// One call in each of the guard's formats. Where a format has types, `days` has the wrong one, to be repaired.

export const SAMPLE_TOOLS = `[{
  "name": "tide",
  "parameters": {
    "type": "object",
    "properties": {
      "port": {"type": "string"},
      "days": {"type": "integer"}
    },
    "required": ["port"]
  }
}]`;

const THOUGHT = "They want the tides at Brest.";
const WORDS = "I will look that up.";
const MINIMAX = "]<]minimax[>[";
const ARGUMENTS = '{"port": "Brest", "days": "2"}';

export const SAMPLES = new Map(
  Object.entries({
    hermes: `<think>${THOUGHT}</think>${WORDS}
<tool_call>
{"name": "tide", "arguments": ${ARGUMENTS}}
</tool_call>`,
    "qwen3-xml": `${WORDS}
<tool_call>
<function=tide>
<parameter=port>
Brest
</parameter>
<parameter=days>
2
</parameter>
</function>
</tool_call>`,
    "llama3-json": `<|python_tag|>{"name": "tide", "parameters": ${ARGUMENTS}}`,
    pythonic: `${WORDS} [tide(port="Brest", days="2")]`,
    mistral: `${WORDS}[TOOL_CALLS][{"name": "tide", "arguments": ${ARGUMENTS}}]`,
    deepseek: `${WORDS}<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>tide<｜tool▁sep｜>${ARGUMENTS}\
<｜tool▁call▁end｜><｜tool▁calls▁end｜>`,
    glm: `${WORDS}
<tool_call>tide
<arg_key>port</arg_key>
<arg_value>Brest</arg_value>
<arg_key>days</arg_key>
<arg_value>2</arg_value>
</tool_call>`,
    "kimi-k2": `${WORDS}<|tool_calls_section_begin|><|tool_call_begin|>functions.tide:0\
<|tool_call_argument_begin|>${ARGUMENTS}<|tool_call_end|><|tool_calls_section_end|>`,
    harmony: `<|channel|>analysis<|message|>${THOUGHT}<|end|>\
<|start|>assistant<|channel|>commentary to=functions.tide <|constrain|>json<|message|>${ARGUMENTS}<|call|>`,
    "invoke-xml": `${WORDS}
<minimax:tool_call>
<invoke name="tide">
<parameter name="port">Brest</parameter>
<parameter name="days">2</parameter>
</invoke>
</minimax:tool_call>`,
    "deepseek-dsml": `${WORDS}

<｜DSML｜tool_calls>
<｜DSML｜invoke name="tide">
<｜DSML｜parameter name="port" string="true">Brest</｜DSML｜parameter>
<｜DSML｜parameter name="days" string="true">2</｜DSML｜parameter>
</｜DSML｜invoke>
</｜DSML｜tool_calls>`,
    gemma4: `<|channel>thought
${THOUGHT}<channel|>${WORDS}<|tool_call>call:tide{port:<|"|>Brest<|"|>,days:<|"|>2<|"|>}<tool_call|>`,
    mimo: `${WORDS}<tool_call><function=tide><parameter=port>Brest</parameter>\
<parameter=days>2</parameter></function></tool_call>`,
    hunyuan: `${WORDS}<tool_calls:opensource>
<tool_call:opensource>tide<tool_sep:opensource>
<arg_key:opensource>port</arg_key:opensource>
<arg_value:opensource>Brest</arg_value:opensource>
<arg_key:opensource>days</arg_key:opensource>
<arg_value:opensource>2</arg_value:opensource>
</tool_call:opensource>
</tool_calls:opensource>`,
    "minimax-m3": `${WORDS}${MINIMAX}<tool_call>
${MINIMAX}<invoke name="tide">${MINIMAX}<port>Brest${MINIMAX}</port>\
${MINIMAX}<days>2${MINIMAX}</days>${MINIMAX}</invoke>
${MINIMAX}</tool_call>`,
    "kimi-k3": `${WORDS}<|close|>response<|sep|><|open|>tools<|sep|><|open|>call tool="tide" index="1"<|sep|>\
<|open|>argument key="port" type="string"<|sep|>Brest<|close|>argument<|sep|>\
<|open|>argument key="days" type="string"<|sep|>2<|close|>argument<|sep|>\
<|close|>call<|sep|><|close|>tools<|sep|>`,
    muse: ` to=self<|message|>${THOUGHT}<|eom|><|start|>assistant to=tide<|message|><atem:function_calls>
<atem:invoke name="tide">
<atem:parameter name="port">Brest</atem:parameter>
<atem:parameter name="days">2</atem:parameter>
</atem:invoke>
</atem:function_calls>`,
    lfm2: `${WORDS}<|tool_call_start|>[tide(port='Brest', days='2')]<|tool_call_end|>`,
  }),
);

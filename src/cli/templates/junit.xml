<?xml version="1.0" encoding="UTF-8"?>
{%- set clean = formats | items | rejectattr("1.failed") | list %}
{%- set known = findings | selectattr("known") | list | length %}
<testsuites>
  <testsuite name="{{ decoder.name }}" tests="{{ clean | length + findings | length + stale | length }}" failures="{{ findings | length - known + stale | length }}" errors="0" skipped="{{ known + clean | rejectattr("1.passed") | list | length }}">
  {%- for format, tally in clean %}
    <testcase classname="formats" name="{{ format }}">
    {%- if not tally.passed %}<skipped message="The adapter does not declare it."/>{% endif -%}
      <system-out>{{ tally.passed }} passed, {{ tally.skipped }} skipped</system-out></testcase>
  {%- endfor %}
  {%- for finding in findings %}
    <testcase classname="findings" name="{{ finding.name }}">
    {%- if finding.known %}
      <skipped message="Known failure: {{ finding.known }}"/>
    {%- else %}
      <failure message="{{ finding.rule }}">expected: {{ finding.expected }}
actual: {{ finding.actual }}
input: {{ finding.description }}
repeat: {{ finding.repeat or "" }}</failure>
    {%- endif %}
    </testcase>
  {%- endfor %}
  {%- for name in stale %}
    <testcase classname="known-failures" name="{{ name }}">
      <failure message="It no longer fails, so remove it from the known failures."/>
    </testcase>
  {%- endfor %}
  </testsuite>
</testsuites>

<?xml version="1.0" encoding="UTF-8"?>
{%- set clean = [] if incomplete else formats | items | rejectattr("1.failed") | list %}
{%- set failing = findings | selectattr("fails") | list | length %}
{%- set errors = [incomplete, broken] | reject("none") | list | length %}
<testsuites>
  <testsuite name="{{ decoder.name }}" tests="{{ clean | length + findings | length + stale | length + errors }}" failures="{{ failing + stale | length }}" errors="{{ errors }}" skipped="{{ findings | length - failing + clean | rejectattr("1.passed") | list | length }}">
  {%- if incomplete is not none %}
    <testcase classname="run" name="complete"><error message="The run is incomplete: {{ incomplete }}"/></testcase>
  {%- endif %}
  {%- if broken is not none %}
    <testcase classname="run" name="simplest"><error message="It fails on one ordinary record: {{ broken }}"/></testcase>
  {%- endif %}
  {%- for finding in findings %}
    <testcase classname="findings.{{ finding.level }}" name="{{ finding.name }}">
    {%- if finding.known %}
      <skipped message="Known failure: {{ finding.known }}"/>
    {%- elif not finding.fails %}
      <skipped message="Milder than {{ fail_on }}: {{ finding.harm }}"/>
    {%- else %}
      <failure type="{{ finding.level }}" message="{{ finding.harm }}">rule: {{ finding.rule }}
expected: {{ finding.expected }}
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
  {%- for format, tally in clean %}
    <testcase classname="formats" name="{{ format }}">
    {%- if not tally.passed %}<skipped message="The program does not declare it."/>{% endif -%}
      <system-out>{{ tally.passed }} passed, {{ tally.skipped }} skipped</system-out></testcase>
  {%- endfor %}
  </testsuite>
</testsuites>

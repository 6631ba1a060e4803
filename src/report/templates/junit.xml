{% import "text.html" as text -%}
<?xml version="1.0" encoding="UTF-8"?>
{% let all = Totals::of(suites) -%}
{# The xUnit schema of Jenkins allows `skipped` only on a suite. -#}
<testsuites name="halfclose" tests="{{ all.tests }}" failures="{{ all.failures }}" errors="{{ all.errors }}" time="{{ self::seconds(all.millis) }}">
{%- for suite in suites %}
  {%- let own = Totals::of(std::slice::from_ref(suite)) %}
  <testsuite name="{{ suite.name }}" tests="{{ own.tests }}" failures="{{ own.failures }}" errors="{{ own.errors }}" skipped="{{ own.skipped }}" time="{{ self::seconds(own.millis) }}">
    {%- if !suite.properties.is_empty() %}
    <properties>
      {%- for (name, value) in suite.properties %}
      <property name="{{ name }}" value="{{ value }}"/>
      {%- endfor %}
    </properties>
    {%- endif %}
    {%- for test in suite.tests %}
    <testcase classname="{{ suite.class() }}" name="{{ test.name }}" time="{{ self::seconds(test.millis) }}"
    {%- if test.outcome == Outcome::Passed && test.output.is_empty() %}/>
    {%- else %}>
      {%- if test.outcome != Outcome::Passed %}
      <{{ test.outcome }} message="{{ test.message }}">{{ text::lines(self::capped(test.body)) }}</{{ test.outcome }}>
      {%- endif %}
      {%- if !test.output.is_empty() %}
      <system-out>{{ text::lines(self::capped(test.output)) }}</system-out>
      {%- endif %}
    </testcase>
    {%- endif %}
    {%- endfor %}
  </testsuite>
{%- endfor %}
</testsuites>


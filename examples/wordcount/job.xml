<!-- examples/wordcount/job.xml -->
<configuration>
  <property><name>gomr.name</name><value>wordcount</value></property>
  <property><name>gomr.params.text</name><value>river.txt</value></property>
  <property><name>gomr.params.out</name><value>stdout</value></property>
  <property><name>gomr.input</name><value>${text}</value></property>
  <property><name>gomr.map</name><value>./words.awk</value></property>
  <property><name>gomr.combine</name><value>./sum.awk</value></property>
  <property><name>gomr.reduce</name><value>./sum.awk</value></property>
  <property><name>gomr.output</name><value>${out}</value></property>
</configuration>

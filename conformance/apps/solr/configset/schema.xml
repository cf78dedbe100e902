<schema name="books" version="1.7">
  <fieldType name="string" class="solr.StrField"/>
  <fieldType name="long" class="solr.LongPointField"/>
  <field name="id" type="string" required="true"/>
  <field name="_version_" type="long"/>
  <uniqueKey>id</uniqueKey>
</schema>

<?xml version="1.0" encoding="UTF-8"?>
<!-- Solr's class path. Nothing is built from this file: make copies its jars. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>com.github.zabkeeper</groupId>
  <artifactId>conformance-solr</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <properties>
    <jetty.version>10.0.26</jetty.version>
  </properties>

  <dependencies>
    <dependency><groupId>org.apache.solr</groupId><artifactId>solr-core</artifactId><version>9.10.1</version></dependency>

    <!-- Solr's pom leaves the web server to its distribution. The version is that of the Jetty client it names. -->
    <dependency><groupId>org.eclipse.jetty</groupId><artifactId>jetty-server</artifactId><version>${jetty.version}</version></dependency>
    <dependency><groupId>org.eclipse.jetty</groupId><artifactId>jetty-servlet</artifactId><version>${jetty.version}</version></dependency>
    <dependency><groupId>org.eclipse.jetty.http2</groupId><artifactId>http2-server</artifactId><version>${jetty.version}</version></dependency>
  </dependencies>
</project>

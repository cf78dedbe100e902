<?xml version="1.0" encoding="UTF-8"?>
<!-- BookKeeper's class path. Nothing is built from this file: make copies its jars. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>com.github.zabkeeper</groupId>
  <artifactId>conformance-bookkeeper</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <dependencies>
    <dependency><groupId>org.apache.bookkeeper</groupId><artifactId>bookkeeper-server</artifactId><version>4.17.3</version></dependency>
  </dependencies>
</project>

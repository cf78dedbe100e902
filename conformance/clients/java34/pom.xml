<?xml version="1.0" encoding="UTF-8"?>
<!-- The class path of the Java 3.4 client. Nothing is built from this file: make copies its jars. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>com.github.zabkeeper</groupId>
  <artifactId>conformance-java34</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <dependencies>
    <!-- 3.4.14 resolves no address on Java 17, whatever the server. -->
    <dependency>
      <groupId>org.apache.zookeeper</groupId><artifactId>zookeeper</artifactId><version>3.4.12</version>
      <exclusions><exclusion><groupId>org.slf4j</groupId><artifactId>slf4j-log4j12</artifactId></exclusion></exclusions>
    </dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.25</version></dependency>
  </dependencies>
</project>

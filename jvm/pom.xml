<?xml version="1.0" encoding="UTF-8"?>
<!-- This only compiles. scripts/jars puts the classes and the native library into jars. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>io.lakegate</groupId>
  <artifactId>lakegate-jvm</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <modules>
    <module>core</module>
    <module>flink</module>
    <module>spark</module>
  </modules>
  <properties>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <maven.compiler.release>11</maven.compiler.release>
    <flink.version>2.0.0</flink.version>
  </properties>
  <build>
    <directory>${classes}/${project.artifactId}</directory>
    <plugins>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.13.0</version>
        <configuration>
          <compilerArgs>
            <arg>-Xlint:all,-path,-classfile,-try</arg>
            <arg>-Werror</arg>
          </compilerArgs>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>

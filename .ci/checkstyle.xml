<?xml version="1.0"?>
<!DOCTYPE module PUBLIC "-//Checkstyle//DTD Checkstyle Configuration 1.3//EN" "configuration_1_3.dtd">
<module name="Checker">
    <module name="LineLength"><property name="max" value="120"/></module>
    <module name="FileTabCharacter"/>
    <module name="TreeWalker">
        <module name="AvoidStarImport"/>
        <module name="UnusedImports"/>
        <module name="UnusedLocalVariable"/>
        <module name="NeedBraces"/>
        <module name="EmptyCatchBlock"/>
        <module name="FallThrough"/>
        <module name="StringLiteralEquality"/>
        <module name="SimplifyBooleanExpression"/>
        <module name="RedundantModifier"/>
        <module name="FinalClass"/>
        <module name="WhitespaceAround"><property name="allowEmptyConstructors" value="true"/></module>
    </module>
</module>

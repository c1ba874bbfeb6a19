Register-ArgumentCompleter -Native -CommandName kreg -ScriptBlock {
    param($word, $command, $cursor)
    $before = @($command.CommandElements | Select-Object -Skip 1 |
        Where-Object { $_.Extent.EndOffset -lt $cursor } | ForEach-Object { $_.Extent.Text })
    & kreg __complete "--word=$word" '--' @before 2>$null | ForEach-Object {
        $parts = $_ -split "`t", 2
        [System.Management.Automation.CompletionResult]::new($parts[0], $parts[0], 'ParameterValue', $parts[-1])
    }
}

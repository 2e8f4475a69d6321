# Registers a nightly `dawnchorus run` with Windows Task Scheduler. Untried on Windows.
#
#   powershell -ExecutionPolicy Bypass -File deploy\windows\register-task.ps1 -Inbox D:\inbox -Survey D:\survey
#
# Give network folders as \\server\share: a scheduled task may not see mapped drive letters.
param(
    [Parameter(Mandatory)] [string] $Inbox,
    [Parameter(Mandatory)] [string] $Survey,
    [string] $At = "02:00",
    [string] $Program
)
$ErrorActionPreference = "Stop"

function Get-FullPath([string] $Path) {
    $ExecutionContext.SessionState.Path.GetUnresolvedProviderPathFromPSPath($Path)
}

# A backslash before the closing quote would escape it, so those at the end are doubled.
function Format-Argument([string] $Path) {
    '"' + ((Get-FullPath $Path) -replace '(\\+)$', '$1$1') + '"'
}

if (-not $Program) { $Program = Join-Path $PSScriptRoot "..\..\.venv\Scripts\dawnchorus.exe" }
$action = New-ScheduledTaskAction -Execute (Get-FullPath $Program) `
    -Argument "run $(Format-Argument $Inbox) --survey $(Format-Argument $Survey)"
$settings = New-ScheduledTaskSettingsSet -StartWhenAvailable -WakeToRun -MultipleInstances IgnoreNew `
    -AllowStartIfOnBatteries -DontStopIfGoingOnBatteries -ExecutionTimeLimit ([TimeSpan]::Zero)
Register-ScheduledTask -TaskName "dawnchorus $(Split-Path (Get-FullPath $Survey) -Leaf)" -Force `
    -Action $action -Settings $settings -Trigger (New-ScheduledTaskTrigger -Daily -At $At)
